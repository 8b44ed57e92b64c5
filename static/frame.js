// Runs the portal inside a frame, with no cookies and no storage. The session's token
// stays in memory, so the document is never left: links and forms are fetched.

const version = new URL(import.meta.url).search;
const modules = ["app", "look", "session", "drafts"].map((name) => import(`./${name}.js${version}`));
const [{ begin, say, server }, { wear }, { Ended, Session }, drafts] = await Promise.all(modules);

const root = document.documentElement;
const template = (id) => document.getElementById(id).content.cloneNode(true);
const topOf = (element) => element.getBoundingClientRect().top + scrollY;
const busy = () => root.hasAttribute("data-busy");

// embed.js puts its page's origin, its look and a deep link in the fragment.
const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const listed = (origin) =>
  root.dataset.origins.split(" ").some((entry) => {
    const [start, end] = entry.split("*");
    return end ? origin.startsWith(start) && origin.endsWith(end) : origin === entry;
  });
const host = URL.canParse(given.host) && listed(new URL(given.host).origin) ? new URL(given.host).origin : undefined;
const tell = (message) => host && parent.postMessage(message, host);

let look = given;
// announced is the last page that the host was told of.
let announced;
// reloadable is false if fetching the page again would lose something: typed text, or the answer to a form.
let reloadable;
// sending is the form that waits for its answer.
let sending;
// setAside holds the page while the frame says that it has ended.
let setAside;
// places has, for each page, the link that the reader left it by.
const places = new Map();

const session = new Session({
  tell,
  page: () => announced,
  patience: host ? 4000 : 0,
  onEnded: showEnded,
  onUnreachable: () => say("stale", "The server cannot be reached. Trying again…"),
});
server.fetch = (url, options) => session.fetch(url, options);

function replaceBody(nodes, data = {}) {
  delete document.body.dataset.now;
  Object.assign(document.body.dataset, { refresh: 0 }, data);
  document.body.replaceChildren(...nodes);
  begin(performance.now());
}

function showEnded() {
  if (!setAside && announced) {
    const nodes = [...document.querySelectorAll("body > :not(.messages)")];
    setAside = { nodes, refresh: document.body.dataset.refresh, focused: document.activeElement, unsent: sending };
  }
  replaceBody([template("ended")]);
  document.querySelector("[data-unsent]").hidden = !sending;
  if (announced && busy()) pointAt();
}

function bringBack() {
  const { nodes, refresh, focused, unsent } = setAside;
  setAside = undefined;
  replaceBody(nodes, { refresh });
  if (unsent && !sending) fail("The session ended before this was sent. Send it again.", unsent);
  else if (document.hasFocus() && focused !== document.body) pointAt(focused);
}

// enter takes a link. One for the same account leaves the reader where they are, unless it names a new page.
async function enter(link, path) {
  const entered = await session.enter(link);
  if (!entered) return;
  const { earlier, asked } = entered;
  const { home, next, theme } = session.current;
  say("stale");
  wear(look, theme);
  if (earlier?.home !== home) setAside = announced = undefined;
  if (!announced) return go(inAccount(path) ?? next, { replace: true });
  if (setAside) return bringBack();
  if (asked || busy()) return;
  if (next !== home && next !== earlier.next) go(next, { replace: true });
  else if (reloadable) go(announced, { replace: true }); // the link may have another role
}

// inAccount returns an address that is a page of the session's account, and nothing for any other.
function inAccount(address) {
  if (!address || !session.current || !URL.canParse(address, location)) return;
  const url = new URL(address, location);
  if (url.origin === location.origin && `${url.pathname}/`.startsWith(`${session.current.home}/`)) return url.href;
}

async function download(response) {
  const name = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  const file = await response.blob();
  // Firefox holds a frame's download against the host's frame-src, so the host saves it.
  if (host) return tell({ type: "download", name, file });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}

let latest = 0;

// go fetches a page or a download, or sends a form's body. from is the link or the button that was used.
// replace is for a page that the reader did not click to, and back for one that they return to.
async function go(address, { form, body, from, replace = false, back = false } = {}) {
  const turn = ++latest;
  sending = form;
  root.toggleAttribute("data-busy", true);
  clearFailure();
  try {
    const response = await server.fetch(address, body && { method: "POST", body });
    if (response.headers.has("Content-Disposition")) return await download(response);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const failure = failureOf(response, page, form);
    drafts.settle(form, response, page);
    if (turn !== latest) return;
    if (failure) return fail(failure, from);
    history.replaceState(null, "", response.url + location.hash);
    // The answer to a form that was not redirected has no address to come back to.
    const isAnswer = form && !response.redirected;
    const outcome = outcomeOn(page, new URL(address, location));
    show(page, isAnswer ? announced : pathOf(response.url), replace);
    if (isAnswer) reloadable = false;
    if (back && !outcome && places.has(placeKey())) returnToPlace();
    else if (!replace) pointAt(outcome);
  } catch (error) {
    if (!(error instanceof Ended)) fail("The connection was lost. Try again.", from);
  } finally {
    if (turn === latest) {
      sending = undefined;
      root.removeAttribute("data-busy");
    }
  }
}

// failureOf says what went wrong, if an answer must not take the place of the page.
function failureOf(response, page, form) {
  const temporary = `The server answered ${response.status}.${drafts.has(form) ? " What you typed is still here." : ""} Try again.`;
  if (!page.body.dataset.now) return temporary;
  if (response.ok || !announced || (form && drafts.isOn(page, form))) return;
  if (response.status >= 429) return temporary;
  if (drafts.has(form) && !response.redirected) return page.querySelector("main .lead")?.textContent ?? temporary;
}

// outcomeOn finds what the reader must see first: an error, a test's result, or what the address points at.
function outcomeOn(page, { pathname, hash }) {
  const faulty = page.querySelector("[autofocus]");
  faulty?.removeAttribute("autofocus"); // browsers refuse it in a frame from another site
  const result = pathname.endsWith("/test") ? page.querySelector(".test-result") : null;
  return faulty ?? page.querySelector("main [role=alert]") ?? result ?? page.getElementById(hash.slice(1));
}

function pathOf(address) {
  const url = new URL(address, location);
  url.searchParams.delete("done"); // a notice is not part of a deep link
  return url.pathname + url.search;
}

function show(page, path, replace) {
  document.title = page.title;
  setAside = undefined;
  replaceBody(page.body.childNodes, page.body.dataset);
  drafts.restore(path, template("draft"));
  reloadable = true;
  tellHeight();
  tell({ type: "navigate", path, title: document.title, replace: replace || path === announced });
  announced = path;
}

// fail shows a message above the control that was used, since the top of a tall frame may be out of sight.
function fail(text, control) {
  say("failed", text);
  if (!control?.isConnected) return;
  const messages = document.querySelector(".messages");
  messages.style.top = `${Math.max(8, topOf(control) - messages.offsetHeight - 8)}px`;
  reveal(topOf(messages), messages.offsetHeight);
}

function clearFailure() {
  say("failed");
  document.querySelector(".messages").style.top = "";
}

// pointAt moves the focus and the reader's view to an element, or else to the top of the page.
function pointAt(element) {
  const focused = element ?? document.querySelector("main");
  if (focused.tabIndex < 0) focused.tabIndex = -1;
  drafts.unfold(focused);
  focused.focus({ preventScroll: true });
  const seen = element?.closest(".field") ?? element; // a field has its label and its error
  reveal(seen ? topOf(seen) : 0, seen?.offsetHeight);
}

function reveal(top, height = 0) {
  tellHeight();
  if (host) tell({ type: "reveal", top, height });
  else scrollTo(0, top);
}

// A list's own address and the link back to it may order their parameters differently.
function placeKey() {
  const { pathname, searchParams } = new URL(announced, location);
  return pathname + [...searchParams].filter(([, value]) => value).sort();
}

// returnToPlace goes to the row that was opened, which new rows may have pushed down.
function returnToPlace() {
  const { href, top } = places.get(placeKey());
  const distance = (link) => Math.abs(topOf(link) - top);
  const [link] = [...document.links].filter((link) => link.href === href).sort((a, b) => distance(a) - distance(b));
  if (link) pointAt(link);
  else reveal(top);
}

// confirmed asks beside the button, since the middle of a tall frame may be out of sight.
function confirmed(question, button) {
  const dialog = document.body.appendChild(template("question").firstElementChild);
  dialog.firstElementChild.textContent = question;
  dialog.style.top = `${topOf(button)}px`;
  dialog.showModal();
  dialog.querySelector("[value=no]").focus({ preventScroll: true });
  dialog.style.top = `${Math.max(8, Math.min(dialog.offsetTop, root.offsetHeight - dialog.offsetHeight - 8))}px`;
  dialog.onclick = ({ target }) => target.value && dialog.close(target.value);
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

function follow(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.defaultPrevented) return;
  const href = link.getAttribute("href");
  const page = inAccount(href === "/" ? session.current?.home : link.href);
  if (!page) return void (link.target = "_blank");
  event.preventDefault();
  if (href.startsWith("#")) return pointAt(document.getElementById(href.slice(1)));
  if (link.matches("form .actions a")) drafts.forget(link.closest("form")); // Cancel
  if (link.closest("main")) places.set(placeKey(), { href: link.href, top: topOf(link) });
  else places.delete(placeKey());
  go(page, { from: link, back: link.matches(".back") });
}

function noteTyping({ target }) {
  reloadable = false;
  clearFailure();
  drafts.keep(target.closest("form"), announced);
}

function discard({ target }) {
  if (!target.matches("[data-draft] button")) return;
  drafts.forget(target.form);
  go(announced, { from: target, replace: true });
}

async function submit(event) {
  event.preventDefault();
  event.stopPropagation(); // app.js would ask with the browser's own dialog
  const { target: form, submitter } = event;
  const fields = new URLSearchParams([...new FormData(form, submitter)].map(([name, value]) => [name, value.replace(/\r?\n/g, "\r\n")]));
  const attribute = (name) => submitter?.getAttribute(`form${name}`) ?? form.getAttribute(name);
  const action = new URL(attribute("action") ?? "", location);
  const from = submitter ?? form;
  if (form.dataset.confirm && !(await confirmed(form.dataset.confirm, from))) return;
  if (attribute("method") === "post") return go(action, { form, body: fields, from });
  action.search = fields;
  go(action, { from });
}

function hear({ source, origin, data }) {
  if (source !== parent || origin !== host) return;
  if (data.type === "look") wear((look = data.look), session.current?.theme);
  if (data.type === "link") enter(data.link, data.path);
  if (data.type === "path" && session.current && data.path !== announced) go(inAccount(data.path) ?? session.current.home, { replace: true, back: true });
}

const tellHeight = () => tell({ type: "height", height: Math.ceil(root.getBoundingClientRect().height) });

if (parent === window) {
  replaceBody([template("outside")]);
} else {
  root.toggleAttribute("data-hosted", Boolean(host));
  wear(look);
  addEventListener("message", hear);
  addEventListener("click", follow);
  addEventListener("click", discard);
  addEventListener("input", noteTyping);
  addEventListener("submit", submit, true);
  new ResizeObserver(tellHeight).observe(root);
  const link = location.href;
  // Nothing of the link stays in the address. The fragment does, for a frame that is loaded again.
  history.replaceState(null, "", location.pathname + location.hash);
  tell({ type: "ready" });
  enter(link, given.path);
}
