// What somebody has typed survives live updates, moving between tasks, and a reload.

import { all, one } from "./dom.js";

/** @typedef {Record<string, string | boolean>} Draft Changed controls, by id. */

/**
 * @param {Element | null} control
 * @returns {string | boolean | undefined} Its value, unless that is what the server sent.
 */
function edit(control) {
  // The server sent this back with a refused form, and has not stored it.
  if (control && "value" in control && control.hasAttribute("data-typed")) return String(control.value);
  if (control instanceof HTMLSelectElement) {
    const sent = [...control.options].find((option) => option.defaultSelected) ?? control.options[0];
    return control.value === sent?.value ? undefined : control.value;
  }
  // Always kept, so that the draft of a note never comes back as a reply.
  if (control instanceof HTMLInputElement && control.type === "radio") return control.checked || undefined;
  if (control instanceof HTMLInputElement && control.type === "checkbox") {
    return control.checked === control.defaultChecked ? undefined : control.checked;
  }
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
    if (control?.matches(":enabled")) Object.assign(control, typeof value === "boolean" ? { checked: value } : { value });
  }
  showEarlierValues();
}

function showEarlierValues() {
  for (const hint of all("[data-was]")) hint.hidden = edit(document.getElementById(hint.dataset.was ?? "")) === undefined;
}

/** @param {HTMLElement | null} pane */
export function saveDraft(pane = one("#pane")) {
  if (pane?.dataset.key) sessionStorage.setItem(pane.dataset.key, JSON.stringify(typed(pane)));
}

export function restoreDraft() {
  retype(JSON.parse(sessionStorage.getItem(one("#pane")?.dataset.key ?? "") ?? "{}"));
}

export function keepDrafts() {
  restoreDraft();
  document.addEventListener("input", () => {
    showEarlierValues();
    saveDraft();
  });
}
