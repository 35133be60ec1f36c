// What somebody has typed survives live updates, moving between tasks, and a reload.

import { all, one } from "./dom.js";

/** @typedef {Record<string, string | boolean>} Draft Changed controls, by id. */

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
 * @returns {Draft}
 */
export function typed(root) {
  /** @type {Draft} */
  const draft = {};
  for (const control of all("input[id], textarea[id], select[id]", root)) {
    const value = edit(control);
    if (value !== undefined) draft[control.id] = value;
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
  document.addEventListener("input", () => {
    showEarlierValues();
    saveDraft();
  });
}
