// Keeps the page current: fetches it again, and patches the parts marked `data-live`.

const PAUSE_MS = 700;
const PATIENCE_MS = 8000;

// Only what changed is touched, so that focus, selections and clicks in progress survive.
function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  if (shown.nodeName !== wanted.nodeName || shown.dataset?.chart !== wanted.dataset?.chart) {
    shown.replaceWith(wanted);
  } else if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = wanted.nodeValue;
  } else if (!shown.dataset.chart) {
    for (const name of shown.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
    }
    const [have, want] = [[...shown.childNodes], [...wanted.childNodes]];
    want.forEach((node, i) => (have[i] ? patch(have[i], node) : shown.append(node)));
    have.slice(want.length).forEach((node) => node.remove());
  }
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if ([401, 404].includes(response.status)) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = page.title;
  for (const part of page.querySelectorAll("[data-live]")) {
    patch(document.getElementById(part.id), part);
  }
}

const offline = document.getElementById("offline");
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  offline.hidden = await refresh().then(() => true, () => false);
}
