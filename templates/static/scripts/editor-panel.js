// The forms. A control names its step in `data-step`, and its value becomes the step's text.

import { all, around } from "./dom.js";
import { flush, part, send, soon } from "./editor-session.js";

const panel = part("panel");

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

/**
 * @param {unknown} node
 * @returns {node is Control}
 */
const isControl = (node) => node instanceof HTMLElement && node.matches("input, textarea, select");

/**
 * @param {HTMLElement} element
 * @param {string} [text]
 * @returns {import("./editor-session.js").Step}
 */
export function stepOf(element, text) {
  const step = JSON.parse(element.dataset.step ?? "{}");
  if (text !== undefined) step.edit.text = text;
  return step;
}

/**
 * Makes `old` like `fresh`, keeping the elements that stay, and so their focus, caret and folds.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  let cursor = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const id = node instanceof Element ? node.id : "";
    const match = id ? [...old.children].find((child) => child.id === id) : cursor;
    if (node instanceof Element && match instanceof Element && match.tagName === node.tagName && match.id === id) {
      while (cursor && cursor !== match) cursor = drop(cursor);
      if (cursor) cursor = cursor.nextSibling;
      else old.append(match);
      update(match, node);
    } else {
      old.insertBefore(node, cursor);
      if (cursor instanceof Text && node instanceof Text) cursor = drop(cursor);
    }
  }
  while (cursor) cursor = drop(cursor);
}

/** @param {ChildNode} node Gives what followed it. */
function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function update(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "value" && isControl(old) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!isControl(old) || !isControl(fresh)) return morph(old, fresh);
  const value = fresh.value;
  if (old instanceof HTMLSelectElement) morph(old, fresh);
  if (old instanceof HTMLInputElement) old.checked = fresh.hasAttribute("checked");
  const isTypedIn = old === document.activeElement && !old.matches("select, [data-travelling] *");
  if (!isTypedIn && old.value !== value) old.value = value;
}

/** @param {string} markup */
export function showPanel(markup) {
  const fresh = Object.assign(document.createElement("div"), { innerHTML: markup });
  const focused = panel.contains(document.activeElement) ? document.activeElement : null;
  if (panel.firstElementChild?.id !== fresh.firstElementChild?.id) panel.scrollTop = 0;
  morph(panel, fresh);
  if (!focused || focused === document.activeElement) return;
  const heir = document.getElementById(focused.id);
  (heir ?? panel).focus();
  if (heir instanceof HTMLInputElement || heir instanceof HTMLTextAreaElement) heir.selectionStart = heir.value.length;
}

/** @param {string} id That of a control, or of a group of them. */
export function focusField(id) {
  const control = all("input, textarea, select", panel).find((it) => it.id === id || it.id.startsWith(`${id}/`));
  control?.focus();
  if (control instanceof HTMLInputElement) control.select();
}

/** @param {Control} control */
function commit(control) {
  const isBox = control instanceof HTMLInputElement && control.type === "checkbox";
  send(stepOf(control, isBox ? String(control.checked) : control.value), control.id);
}

export function watchPanel() {
  panel.tabIndex = -1;
  panel.addEventListener("input", ({ target }) => isControl(target) && "eager" in target.dataset && soon(() => commit(target)));
  panel.addEventListener("change", ({ target }) => {
    if (isControl(target) && target.dataset.step && !("eager" in target.dataset)) commit(target);
  });
  panel.addEventListener("focusout", flush);
  panel.addEventListener("click", (event) => {
    const button = around(event, "button[data-step]");
    if (button) send(stepOf(button));
  });
  panel.addEventListener("submit", (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    event.preventDefault();
    send(stepOf(form, String(new FormData(form).get("text"))));
    form.reset();
  });
}
