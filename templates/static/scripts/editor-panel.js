// The forms. A control names its step in `data-step`, and its value becomes the step's text.

import { FIELD, all, around } from "./dom.js";
import { flush, queue, soon } from "./editor-queue.js";
import { moved, part, retarget, send } from "./editor-session.js";
import { rest, suspendKeys } from "./presses.js";

const panel = part("panel");

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

/**
 * @param {unknown} node
 * @returns {node is Control}
 */
const isControl = (node) => node instanceof HTMLElement && node.matches(FIELD);

/**
 * @param {unknown} node
 * @returns {node is HTMLInputElement | HTMLTextAreaElement} Its `defaultValue` is what the file has, or has been sent.
 */
const isTextField = (node) => node instanceof HTMLElement && node.matches("#panel :is(input:not([type=checkbox]), textarea)");

/**
 * A name counts only once its field is left or Enter is pressed. Until then it is a draft.
 * @param {unknown} node
 * @returns {node is HTMLInputElement | HTMLTextAreaElement}
 */
export const holdsDraft = (node) => isTextField(node) && !("eager" in node.dataset) && node.value !== node.defaultValue;

/**
 * @param {HTMLElement} element
 * @param {string} [text]
 * @returns {import("./editor-session.js").Step}
 */
export function stepOf(element, text) {
  const step = JSON.parse(element.dataset.step ?? "{}");
  if (text !== undefined && step.edit) step.edit.text = text;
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
    if (["open", "aria-disabled"].includes(name) || name === "value" && isControl(old) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!isControl(old) || !isControl(fresh)) return morph(old, fresh);
  const value = fresh.value;
  if (old instanceof HTMLSelectElement) morph(old, fresh);
  if (old instanceof HTMLInputElement) old.checked = fresh.hasAttribute("checked");
  const isTypedIn = old === document.activeElement && isTextField(old);
  if (!isTypedIn && !old.matches(".adder *") && old.value !== value) old.value = value;
  if (isTextField(old) && old.defaultValue !== value) old.defaultValue = value;
}

/**
 * Keeps each control about the same value after an edit has moved it, both until the form is drawn again and when it is.
 * @param {import("./editor-session.js").Step} taken
 * @param {import("./editor-session.js").View} view
 */
export function followMoves(taken, view) {
  if (!taken.edit) return;
  for (const element of all("[data-step]", panel)) {
    const step = stepOf(element);
    retarget(step, taken, view);
    element.dataset.step = JSON.stringify(step);
  }
  // An id ends in its pointer, as `editor/form.rs` writes it.
  for (const element of all("[id*='f/']", panel)) {
    const [, start, pointer] = /^((?:\w+-)?f)(\/.*)$/.exec(element.id) ?? [];
    const now = pointer && moved(decodeURIComponent(pointer), view.moves);
    if (now !== undefined) element.id = now ? start + now.replace(/[% ]/g, encodeURIComponent) : `gone:${element.id}`;
  }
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
  const control = all(FIELD, panel).find((it) => it.id === id || it.id.startsWith(`${id}/`));
  control?.focus();
  if (control instanceof HTMLInputElement) control.select();
}

/**
 * Does in the focused field what a key would have done there.
 * @param {string} key
 */
export function pressInField(key) {
  const field = /** @type {HTMLElement} */ (document.activeElement);
  if (key === "Tab") {
    const fields = all(FIELD, panel).filter((it) => it.checkVisibility());
    fields[fields.indexOf(field) + 1]?.focus();
  } else if (key === "Enter" && field instanceof HTMLInputElement) {
    for (const event of [new KeyboardEvent("keydown", { key, bubbles: true }), new Event("change", { bubbles: true })]) field.dispatchEvent(event);
  } else {
    // Unlike setting the value, this leaves the field's own undo and `change` working.
    document.execCommand(key === "Backspace" ? "delete" : "insertText", false, key === "Enter" ? "\n" : key);
  }
}

/** @param {Control} control */
function commit(control) {
  const isBox = control instanceof HTMLInputElement && control.type === "checkbox";
  if (holdsDraft(control)) control.defaultValue = control.value;
  void send(stepOf(control, isBox ? String(control.checked) : control.value), control.id);
}

export function watchPanel() {
  panel.tabIndex = -1;
  // A press on the locked form falls through to what is behind it.
  panel.parentElement?.addEventListener("pointerdown", ({ target }) => panel.inert && target === panel.parentElement && suspendKeys());
  panel.addEventListener("input", ({ target }) => isControl(target) && "eager" in target.dataset && soon(() => commit(target)));
  panel.addEventListener("change", ({ target }) => {
    if (isControl(target) && target.dataset.step && (holdsDraft(target) || !isTextField(target))) commit(target);
  });
  panel.addEventListener("focusout", ({ target }) => {
    flush();
    // A field keeps what is typed in it, even if that was refused, only for as long as it is being typed in.
    const isSettled = !queue.isBusy() && !queue.outage && document.hasFocus();
    if (isTextField(target) && target.dataset.step && isSettled) target.value = target.defaultValue;
  });
  panel.addEventListener("click", (event) => {
    const button = around(event, "button[data-step]");
    if (button) rest(send(stepOf(button)));
  });
  panel.addEventListener("submit", (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    event.preventDefault();
    send(stepOf(form, String(new FormData(form).get("text"))));
    form.reset();
  });
}
