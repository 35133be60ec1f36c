// The box to write in: sending from the keyboard, and completing @names.

import { around, one } from "./dom.js";
import { rest } from "./presses.js";

const MOST_SUGGESTIONS = 5;

/** @param {HTMLTextAreaElement} box */
function suggest(box) {
  const list = box.form && one(".mentions", box.form);
  if (!list) return;
  const isNote = box.form?.querySelector("[value=note]:checked");
  const begun = isNote ? /(?:^|\s)@([^@\n]*)$/.exec(box.value.slice(0, box.selectionStart))?.[1] : undefined;
  if (begun === undefined) return list.replaceChildren();
  /** @type {string[]} */
  const names = JSON.parse(list.dataset.names ?? "[]");
  const buttons = names
    .filter((name) => name.toLowerCase().startsWith(begun.toLowerCase()))
    .slice(0, MOST_SUGGESTIONS)
    .map((name) => {
      const button = Object.assign(document.createElement("button"), { type: "button", className: "button", textContent: name });
      button.onclick = () => {
        box.setRangeText(`${name} `, box.selectionStart - begun.length, box.selectionStart, "end");
        box.focus();
        box.dispatchEvent(new Event("input", { bubbles: true }));
      };
      return button;
    });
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
    const suggestion = one(".mentions button", box.form);
    if (event.ctrlKey || event.metaKey || box.hasAttribute("data-enter-sends")) box.form.requestSubmit();
    else if (suggestion) suggestion.click();
    else return;
    event.preventDefault();
  });
}
