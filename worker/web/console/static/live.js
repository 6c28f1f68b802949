// Keeps the page up to date. It fetches the page again and patches each [data-live] region in
// place, so that focus, a selection and whatever is being typed all survive. [data-keep] fields
// are left as they are, since they may hold what the server sent back with a refusal.

const EVERY_MS = 2000;
const TIMEOUT_MS = 15000;
const REST_PER_MS_SPENT = 20;
const NO_ANSWER = "The relay does not answer. Trying again.";

const url = document.querySelector("main").dataset.refresh;
const notice = document.getElementById("notice");
const toggle = document.getElementById("live");

const paused = () => localStorage.getItem("paused") === "true";
const showToggle = () => toggle.setAttribute("aria-pressed", !paused());

// While a form is on its way, a refresh would show its effect as somebody else's.
let sendingUntil = 0;
addEventListener("submit", () => (sendingUntil = performance.now() + TIMEOUT_MS));

const HOUR = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const CLOCK = { ...HOUR, second: "2-digit", day: "numeric", month: "short", timeZoneName: "short" };

// The server writes times in UTC, since only the browser knows the reader's zone.
function showLocalTimes(page) {
  const local = (moment, format) => new Date(moment).toLocaleString("en-GB", format);
  for (const time of page.querySelectorAll("time")) {
    if (time.title) time.title = local(time.dateTime, { ...CLOCK, year: "numeric" });
    else if (Date.parse(time.dateTime)) time.textContent = local(time.dateTime, CLOCK);
  }
  for (const label of page.querySelectorAll("[data-hour]")) {
    label.textContent = label.textContent.replace(/.* UTC/, local(label.dataset.hour, HOUR));
  }
}

function patch(node, fresh) {
  if (node.isEqualNode(fresh) || node.hasAttribute?.("data-keep")) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  patchChildren(node, fresh);
}

// A node that stays is never moved, since moving it would take the focus from it.
function patchChildren(parent, fresh) {
  const left = [...parent.childNodes];
  for (const wanted of [...fresh.childNodes]) {
    const candidates = wanted.id ? left : left.slice(0, 1);
    const at = candidates.findIndex((old) => old.nodeName === wanted.nodeName && old.id === wanted.id);
    if (at < 0) {
      parent.insertBefore(wanted, left[0] ?? null);
      continue;
    }
    for (const gone of left.splice(0, at)) gone.remove();
    patch(left.shift(), wanted);
  }
  for (const gone of left) gone.remove();
}

// Returns what is wrong, if anything is.
async function refresh() {
  const reply = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (reply.status === 401) return "You are signed out. Reload the page to sign in again.";
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (performance.now() < sendingUntil) return "";
  const { viewer } = page.body.dataset;
  if (viewer && viewer !== document.body.dataset.viewer) return location.reload();
  if (!reply.ok) return page.querySelector("[role=alert]")?.textContent ?? NO_ANSWER;
  showLocalTimes(page);
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) patch(region, fresh);
  }
  document.title = page.title;
  return "";
}

async function keepFresh() {
  const began = performance.now();
  let rest = 0;
  if (!document.hidden && !paused()) {
    const trouble = await refresh().catch(() => NO_ANSWER);
    if (notice.textContent !== trouble) notice.textContent = trouble;
    if (!trouble) rest = Math.min((performance.now() - began) * REST_PER_MS_SPENT, 15000);
  }
  setTimeout(keepFresh, Math.max(EVERY_MS, rest));
}

showLocalTimes(document);
if (url) {
  toggle.hidden = false;
  showToggle();
  addEventListener("pageshow", showToggle);
  toggle.onclick = () => {
    localStorage.setItem("paused", !paused());
    showToggle();
  };
  setTimeout(keepFresh, EVERY_MS);
}
