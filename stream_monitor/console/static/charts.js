// Draws the charts, and redraws those on screen as readings arrive.

const PAUSE_MS = 2000;
const DRAWN_AHEAD = 12; // a turbine may have hundreds of sensors, and the rest wait to be seen
const drawn = new WeakMap();

function onScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return !document.hidden && bottom > -200 && top < innerHeight + 200;
}

async function draw(element) {
  const response = await fetch(element.dataset.chart, { signal: AbortSignal.timeout(8000) });
  const text = await response.text();
  if (!response.ok || text === drawn.get(element)) return;
  drawn.set(element, text);
  const figure = JSON.parse(text);
  // The page has one key for all charts. A steady `uirevision` keeps the operator's zoom.
  Object.assign(figure.layout, { showlegend: false, uirevision: 1 });
  await Plotly.react(element, figure);
}

const drawAll = (wanted) =>
  Promise.allSettled([...document.querySelectorAll("[data-chart]")].filter(wanted).map(draw));

await new Promise((onload) => {
  const script = document.createElement("script");
  document.head.append(Object.assign(script, { src: "/static/plotly.min.js", onload }));
});
addEventListener("scrollend", () => drawAll((chart) => !drawn.has(chart) && onScreen(chart)));
for (;;) {
  await drawAll(onScreen);
  await drawAll((chart, i) => i < DRAWN_AHEAD && !drawn.has(chart));
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
}
