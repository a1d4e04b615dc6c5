// Charts are drawn one by one, so that the page can be read at once.
async function drawShown() {
  for (const chart of document.querySelectorAll("[data-figure]")) {
    const packed = chart.dataset.figure;
    if (!packed || chart.closest("details:not([open])")) continue;
    delete chart.dataset.figure;
    const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
    const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    await Plotly.newPlot(chart, await new Response(json).json());
  }
}

function openLinked() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.addEventListener("toggle", drawShown, true);
window.addEventListener("hashchange", openLinked);
openLinked();
drawShown();
