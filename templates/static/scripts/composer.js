// The box to write in: sending from the keyboard, and completing @names and saved replies.

import { around, one } from "./dom.js";
import { rest } from "./presses.js";

const MOST_SUGGESTIONS = 5;

/**
 * @param {HTMLTextAreaElement} box
 * @param {string} label
 * @param {() => void} complete
 */
function suggestion(box, label, complete) {
  const button = Object.assign(document.createElement("button"), { type: "button", className: "button" });
  button.append(Object.assign(document.createElement("span"), { className: "clip", textContent: label }));
  button.onclick = () => {
    complete();
    box.focus();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  };
  return button;
}

/**
 * Those whose name begins so come first, and then those that have it anywhere.
 * @param {HTMLTextAreaElement} box
 * @param {[name: string, text: string][]} saved
 * @param {string} typed
 */
function savedReplies(box, saved, typed) {
  const found = new Set([...saved.filter(([name]) => name.startsWith(typed)), ...saved.filter((reply) => reply.join().toLowerCase().includes(typed))]);
  return [...found].slice(0, MOST_SUGGESTIONS).map(([name, text]) =>
    suggestion(box, `/${name}  ${text}`, () => {
      one("#kind-reply:not([data-unavailable])")?.click();
      box.value = text;
    }),
  );
}

/** @param {HTMLTextAreaElement} box */
function suggest(box) {
  const list = box.form && one(".mentions", box.form);
  if (!list) return;
  const typed = /^\/(\S*)$/.exec(box.value)?.[1];
  if (typed !== undefined) return list.replaceChildren(...savedReplies(box, JSON.parse(list.dataset.replies ?? "[]"), typed.toLowerCase()));
  const isNote = box.form?.querySelector("[value=note]:checked");
  const begun = isNote ? /(?:^|\s)@([^@\n]*)$/.exec(box.value.slice(0, box.selectionStart))?.[1] : undefined;
  if (begun === undefined) return list.replaceChildren();
  /** @type {string[]} */
  const names = JSON.parse(list.dataset.names ?? "[]");
  const buttons = names
    .filter((name) => name.toLowerCase().startsWith(begun.toLowerCase()))
    .slice(0, MOST_SUGGESTIONS)
    .map((name) => suggestion(box, name, () => box.setRangeText(`${name} `, box.selectionStart - begun.length, box.selectionStart, "end")));
  list.replaceChildren(...buttons);
}

/** @param {SubmitEvent} event A form that ends the work on a task is held back once while the box has words in it. */
function warnOfUnsent(event) {
  const [warning, box] = [one("#still-unsent"), one(".composer textarea")];
  if (!warning || !around(event, "[data-ends-work]")) return;
  const isHeldBack = warning.hidden && box instanceof HTMLTextAreaElement && box.value.trim() !== "";
  warning.hidden = !isHeldBack;
  if (!isHeldBack) return;
  event.preventDefault();
  rest();
  box.form?.scrollIntoView({ block: "nearest" });
}

export function watchComposers() {
  document.addEventListener("submit", warnOfUnsent, true);
  for (const type of ["input", "submit"]) {
    document.addEventListener(type, (event) => around(event, ".composer") && one("#still-unsent")?.setAttribute("hidden", ""));
  }
  document.addEventListener("input", (event) => {
    const box = around(event, ".composer")?.querySelector("textarea");
    if (box) suggest(box);
  });
  document.addEventListener("keydown", (event) => {
    const box = around(event, ".composer textarea");
    if (!(box instanceof HTMLTextAreaElement) || !box.form || event.key !== "Enter" || event.isComposing || event.shiftKey) return;
    const first = one(".mentions button", box.form);
    if (event.ctrlKey || event.metaKey || box.hasAttribute("data-enter-sends")) box.form.requestSubmit();
    else if (first) first.click();
    else return;
    event.preventDefault();
  });
}
