// Keeps a frame's half-filled forms until they are saved. A draft is the form's own element, so it
// has its open folds and the version that it was opened at, and no secret leaves the page's memory.

// drafts maps each form to the path of its page.
const drafts = new Map();

const actionOf = (form) => form.getAttribute("action");
const copiesOf = (form, page) => [...page.querySelectorAll("form[method=post]")].filter((copy) => actionOf(copy) === actionOf(form));
const hasFields = (form) => form.querySelector("input:not([type=hidden]), select, textarea");

export const has = (form) => drafts.has(form);
export const forget = (form) => drafts.delete(form);
export const isOn = (page, form) => copiesOf(form, page).length > 0;

// keep starts a draft. A form in a live region belongs to the state that the region shows, and is not kept.
export function keep(form, path) {
  if (form?.matches("[method=post]:not([data-live] *)")) drafts.set(form, path);
}

// settle ends a draft that was saved. An answer that shows its text again, as a refusal or a preview does, takes it over.
export function settle(form, response, page) {
  if (!has(form)) return;
  const sent = new FormData(form);
  const echoes = (copy) => [...copy.querySelectorAll(":read-write")].some(({ name, value }) => value && value.trim() === sent.get(name)?.trim());
  const heir = copiesOf(form, page).find(response.ok ? echoes : hasFields);
  if (heir && !response.redirected) drafts.set(heir, drafts.get(form));
  if (heir || response.ok || response.redirected) forget(form);
}

// restore puts the drafts of a path in the place of their empty copies, each with a note.
export function restore(path, note) {
  for (const [form, itsPath] of drafts) {
    const copy = itsPath === path && !form.isConnected && copiesOf(form, document).find(hasFields);
    if (!copy) continue;
    copy.replaceWith(form);
    if (!form.querySelector("[data-draft]")) form.append(note.cloneNode(true));
    unfold(form);
  }
}

// unfold opens the folds that hide an element.
export function unfold(element) {
  for (let fold = element; (fold = fold.parentElement?.closest("details")); ) fold.open = true;
}
