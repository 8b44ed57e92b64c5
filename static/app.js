// Adds local times, countdowns, live updates and copy buttons to pages that
// work without it.

// The visitor's clock may be wrong, so "now" is the server's, carried forward
// by the browser's monotonic timer.
let skew = 0;
const now = () => performance.now() + skew;
const setClock = (body, receivedAt) => (skew = Date.parse(body.dataset.now) - receivedAt);

// stale is true while the page cannot be updated.
let stale = false;

const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];

// span writes what timetext.Span writes on the server.
function span(seconds) {
  const i = units.findIndex(([size]) => seconds >= size);
  const [size, name] = units[i];
  const rest = units[i + 1] ? Math.floor((seconds % size) / units[i + 1][0]) : 0;
  return `${Math.floor(seconds / size)} ${name}` + (rest ? ` ${rest} ${units[i + 1][1]}` : "");
}

// tick updates the countdowns under root, and reports whether one just ran out.
function tick(root) {
  let ended = false;
  for (const time of root.querySelectorAll("time[data-countdown], time[data-ends]")) {
    const left = Math.ceil((Date.parse(time.dateTime) - now()) / 1000);
    const text = left > 0 ? `in ${span(left)}` : "ends" in time.dataset ? "now" : stale ? "was due" : left <= -10 ? "Waiting" : "Sending";
    if (time.textContent !== text) {
      ended ||= left <= 0;
      time.textContent = text;
    }
  }
  return ended;
}

const format = (options) => new Intl.DateTimeFormat("en-GB", options);
const day = format({ weekday: "short", day: "numeric", month: "short" });
const clocks = { second: format({ timeStyle: "medium" }), minute: format({ timeStyle: "short" }) };

function enhance(root) {
  const today = new Date(now()).toDateString();
  for (const time of root.querySelectorAll("time[data-local]")) {
    const at = new Date(time.dateTime);
    // A date within half a year cannot be mistaken.
    const year = Math.abs(at - now()) > 183 * 86_400_000 ? ` ${at.getFullYear()}` : "";
    const date = at.toDateString() === today && time.dataset.local !== "dated" ? "" : day.format(at).replace(",", "") + year + " ";
    time.textContent = date + (clocks[time.dataset.local] ?? clocks.minute).format(at);
  }
  for (const zone of root.querySelectorAll("[data-zone]")) zone.textContent = day.resolvedOptions().timeZone;
  for (const button of root.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
  for (const control of root.querySelectorAll("[data-needs-script]")) control.hidden = false;
  tick(root);
}

const keyOf = (node) => node.dataset?.key ?? node.id ?? "";

// patch updates a node to match its freshly fetched copy by changing only what
// differs, so that focus, selections and open <details> survive.
function patch(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return;
  }
  if (node.localName === "details") fresh.open = node.open;
  // What was typed stays, and so does a form's token, which differs in every copy.
  if (node.matches("input:not([type=hidden]), [name=form_token], select, textarea") || node.isEqualNode(fresh)) return;
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  for (const child of [...node.childNodes]) if (keyOf(child) && !keys.has(keyOf(child))) child.remove();
  wanted.forEach((twin, i) => {
    const child = node.childNodes[i];
    if (child?.nodeName === twin.nodeName && keyOf(child) === keyOf(twin)) patch(child, twin);
    else node.insertBefore(twin, child ?? null);
  });
  while (node.childNodes.length > wanted.length) node.lastChild.remove();
}

// say shows a named message at the foot of the window, where it moves nothing.
// With no text it takes the message away.
const messages = Object.assign(document.createElement("div"), { className: "messages", role: "status" });

export function say(name, text, ...more) {
  const shown = messages.querySelector(`[data-${name}]`);
  if (shown?.firstChild.data === text) return;
  shown?.remove();
  if (!text) return;
  const message = messages.appendChild(document.createElement("p"));
  message.toggleAttribute(`data-${name}`);
  message.append(text, ...more);
}

let updatedAt;

function setStale(why) {
  stale = Boolean(why);
  if (!why) updatedAt = now();
  say("stale", why && `${why} This page is as it was at ${clocks.second.format(updatedAt)}. Trying again…`);
}

// held is a fetched page that waits for the reader to leave the rows.
let held;
const inRows = () => document.querySelector("[data-steady]:hover, [data-steady] :focus-visible");

// "Skip it" cannot be undone, so it must not come to mean another event just as it is pressed.
const atSkip = () => document.querySelector(":is(.banner, form):has([data-skip]):hover, [data-skip]:focus-visible");
const skipTargets = (root) => [...root.querySelectorAll("[data-skip]")].map((button) => button.form.getAttribute("action")).join();
const skipMoves = (fresh) => skipTargets(fresh) !== skipTargets(document);

// pauseSkip is for a finger, which does not hover before it lands.
function pauseSkip() {
  for (const button of document.querySelectorAll("[data-skip]")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), 1000);
  }
}

function show(fresh) {
  held = undefined;
  say("held");
  const moved = skipMoves(fresh);
  for (const region of document.querySelectorAll("[data-live]")) {
    const twin = fresh.getElementById(region.id);
    if (twin) patch(region, twin);
  }
  if (moved) pauseSkip();
}

// hold updates each row where it stands. Whatever would move one waits.
function hold(fresh) {
  held = fresh;
  const rows = (root) => [...root.querySelectorAll("[data-live] [data-steady] > [data-key]")];
  const twins = new Map(rows(fresh).map((row) => [keyOf(row), row]));
  for (const row of rows(document)) {
    const twin = twins.get(keyOf(row));
    if (twin) patch(row, twin.cloneNode(true));
    else row.classList.add("gone");
  }
  const moved = rows(document).map(keyOf).join() !== [...twins.keys()].join();
  const button = Object.assign(document.createElement("button"), { className: "link", textContent: "Update", onclick: () => show(held) });
  say("held", moved ? "This list has changed." : skipMoves(fresh) ? "The queue has moved on." : undefined, button);
}

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, () => held && !inRows() && !atSkip() && !document.querySelector(ticked) && show(held));
}

let timer;
let fetching = false;
const ticked = "[data-live] input:checked";
const live = () => Number(document.body.dataset.refresh) > 0;

function schedule(seconds = Number(document.body.dataset.refresh)) {
  clearTimeout(timer);
  if (live()) timer = setTimeout(refresh, seconds * 1000);
}

// server is how pages are fetched. frame.js replaces its fetch.
export const server = { fetch: (url, options) => fetch(url, options) };

// visit counts the pages that this document has shown. In a frame there are many.
let visit = 0;

// load fetches a page. If it cannot, it says so and returns nothing.
async function load(url) {
  const asked = visit;
  try {
    const response = await server.fetch(url, { headers: { "Waybill-Refresh": "1" }, signal: AbortSignal.timeout(10_000) });
    if (asked !== visit) return;
    if (response.redirected) return location.assign(response.url); // the session has ended
    if (!response.ok) return setStale(`The server answered ${response.status}.`);
    const receivedAt = performance.now();
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (asked !== visit) return;
    setClock(fresh.body, receivedAt);
    setStale();
    enhance(fresh);
    return fresh;
  } catch {
    if (asked === visit) setStale("The connection was lost.");
  }
}

async function refresh() {
  if (document.hidden || fetching) return;
  // Nothing may change while the reader is selecting rows.
  if (document.querySelector(ticked) && !stale) return schedule();
  const selecting = document.querySelector(ticked);
  fetching = true;
  const fresh = await load(location.href);
  fetching = false;
  if (fresh) {
    document.body.dataset.refresh = fresh.body.dataset.refresh;
    if (selecting || inRows() || (atSkip() && skipMoves(fresh))) hold(fresh);
    else show(fresh);
  }
  schedule();
}

// searchOn takes a search that has found nothing further back, for a bounded number of steps.
async function searchOn() {
  for (let steps = 0, link; steps < 20 && (link = document.querySelector("[data-next-step]")); steps++) {
    const [url, label] = [link.href, link.textContent];
    link.textContent = "Searching…";
    const fresh = await load(url);
    link.textContent = label;
    if (!fresh) return setStale(); // the link is there to try again
    history.replaceState(null, "", url);
    show(fresh);
  }
}

document.addEventListener("visibilitychange", () => schedule(0));
addEventListener("online", () => schedule(0));
addEventListener("offline", () => live() && setStale("The connection was lost."));

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
  const label = (button.label ??= button.textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 1500);
});

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-select-all]")) return;
  for (const box of target.form.elements) box.checked = target.checked;
});

// A count that a form shows is of its fields as they came.
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-uncounted]")) return;
  for (const part of target.form?.querySelectorAll("[data-when-edited]") ?? []) {
    part.hidden = false;
    if (part.dataset.whenEdited) part.textContent = part.dataset.whenEdited;
  }
});

// The server needs the zone to know when the reader's "today" begins.
document.cookie = `waybill_zone=${day.resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

// begin starts on the page that the body holds.
export function begin(receivedAt) {
  visit++;
  held = undefined;
  messages.replaceChildren();
  document.body.append(messages);
  if (document.body.dataset.now) setClock(document.body, receivedAt);
  setStale();
  enhance(document);
  schedule();
  searchOn();
}

begin(performance.getEntriesByType("navigation")[0]?.responseStart ?? 0);
setInterval(() => tick(document) && schedule(0.3), 200);
