// What somebody has typed survives live updates, moving between tasks, and a reload.

import { FIELD, all, one } from "./dom.js";

/** @typedef {Record<string, string | boolean>} Draft Changed controls, by id. */

/** Where the forms of a page wait while another of its forms loads it anew. */
const CARRIED = "carried";

/**
 * @param {Element | null} control
 * @returns {string | boolean | undefined} Its value, unless that is what the server sent.
 */
function edit(control) {
  // The server sent this back with a refused form, and has not stored it.
  const isTyped = control?.hasAttribute("data-typed");
  if (control instanceof HTMLInputElement && control.type === "checkbox") {
    return isTyped || control.checked !== control.defaultChecked ? control.checked : undefined;
  }
  if (control && "value" in control && isTyped) return String(control.value);
  if (control instanceof HTMLSelectElement) {
    const sent = [...control.options].find((option) => option.defaultSelected) ?? control.options[0];
    return control.value === sent?.value ? undefined : control.value;
  }
  // Always kept, so that the draft of a note never comes back as a reply.
  if (control instanceof HTMLInputElement && control.type === "radio") return control.checked || undefined;
  if (control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement) {
    return control.value === control.defaultValue ? undefined : control.value;
  }
  return undefined;
}

/**
 * @param {HTMLElement} root
 * @param {HTMLFormElement} [sent] A form to leave out.
 * @returns {Draft}
 */
export function typed(root, sent) {
  /** @type {Draft} */
  const draft = {};
  for (const control of all("input[id]:not([type=password]), textarea[id], select[id]", root)) {
    const value = edit(control);
    if (value !== undefined && !sent?.contains(control)) draft[control.id] = value;
  }
  return draft;
}

/** @param {Draft} draft */
export function retype(draft) {
  for (const [id, value] of Object.entries(draft)) {
    const control = document.getElementById(id);
    // With nothing written, there is no reply to keep apart from a note.
    if (control?.hasAttribute("data-unavailable") && !control.closest("form")?.querySelector("textarea")?.value) continue;
    if (control?.matches(":enabled")) Object.assign(control, typeof value === "boolean" ? { checked: value } : { value });
  }
  showEarlierValues();
}

function showEarlierValues() {
  for (const hint of all("[data-was]")) {
    hint.hidden = all(`#${hint.dataset.was}, #${hint.dataset.was} [type=checkbox]`).every((control) => edit(control) === undefined);
  }
}

/**
 * A box that shows what `control` holds, and belongs to no form.
 * @param {HTMLElement} control
 */
function copyOf(control) {
  const { labels, value, type, checked } = /** @type {HTMLInputElement} */ (control);
  const name = Object.assign(document.createElement("span"), { textContent: control.ariaLabel ?? labels?.[0]?.textContent });
  const box = Object.assign(document.createElement("textarea"), { className: "input", dir: "auto", rows: 1 });
  box.value = type === "checkbox" ? (checked ? "Ticked" : "Not ticked") : value;
  const label = Object.assign(document.createElement("label"), { className: "field" });
  label.append(name, box);
  return { label, box };
}

/**
 * Runs `change`. What was entered in a task, and has no field afterwards, stays in view as not sent.
 * @param {HTMLElement} root
 * @param {() => void} change
 */
export function keepingUnsent(root, change) {
  const focused = document.activeElement;
  const entered = all(FIELD, root).filter((control) => control.matches(".task [id]:not([type=radio], .menu *)") && edit(control) !== undefined);
  // A form whose answer was lost may well have been sent.
  const unsent = entered.filter((control) => !(/** @type {HTMLInputElement} */ (control).form?.hasAttribute("data-unanswered")));
  const copies = unsent.map((control) => ({ control, ...copyOf(control) }));
  const earlier = all("#not-sent label", root);
  change();
  const notice = one("#not-sent");
  if (!notice) return;
  const lost = copies.filter(({ control }) => !document.getElementById(control.id)?.matches(":enabled"));
  notice.append(...earlier, ...lost.map(({ label }) => label));
  notice.hidden = !one("label", notice);
  // The rest of the sentence goes where its beginning is.
  const box = lost.find(({ control }) => control === focused)?.box ?? earlier.find((label) => label.contains(focused));
  box?.focus();
}

/** @param {HTMLFormElement} sent What the other forms hold is put back once the page has loaded again. */
export function carryDrafts(sent) {
  sessionStorage.setItem(CARRIED, JSON.stringify(typed(document.body, sent)));
}

/** @param {HTMLElement | null} pane */
export function saveDraft(pane = one("#pane")) {
  if (pane?.dataset.key) sessionStorage.setItem(pane.dataset.key, JSON.stringify(typed(pane)));
}

export function restoreDraft() {
  retype(JSON.parse(sessionStorage.getItem(one("#pane")?.dataset.key ?? "") ?? "{}"));
}

export function keepDrafts() {
  // Drafts outlast a session that has run out, but only for whoever wrote them.
  const [writer, person] = [sessionStorage.getItem("writer"), document.body.dataset.person ?? ""];
  if (writer && writer !== person) sessionStorage.clear();
  sessionStorage.setItem("writer", person);
  restoreDraft();
  retype(JSON.parse(sessionStorage.getItem(CARRIED) ?? "{}"));
  sessionStorage.removeItem(CARRIED);
  document.addEventListener("input", () => {
    showEarlierValues();
    saveDraft();
  });
}
