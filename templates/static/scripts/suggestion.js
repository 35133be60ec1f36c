// "Suggest a reply" puts a draft in the composer. It never sends.

import { all, around, one, toast, warn } from "./dom.js";

/**
 * @param {HTMLElement} button
 * @param {HTMLTextAreaElement} box
 * @param {HTMLInputElement} reply
 */
async function draft(button, box, reply) {
  const address = button.dataset.suggests ?? "";
  button.ariaBusy = "true";
  try {
    const headers = { "X-CSRF-Token": one("[name=csrf]")?.getAttribute("value") ?? "" };
    const response = await fetch(address, { method: "POST", headers, redirect: "error" });
    const text = await response.text();
    if (!response.ok) return warn(one("main p", new DOMParser().parseFromString(text, "text/html"))?.textContent ?? "There is no suggestion.");
    // Another task may be open by now.
    if (!box.isConnected || button.dataset.suggests !== address) return;
    // A note that is being written must not turn into a reply unasked.
    if (!reply.checked && box.value.trim()) return toast("Add or clear your note first.");
    reply.click();
    box.value = `${box.value.trimEnd()}\n\n${text}`.trimStart();
    box.focus();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  } catch {
    warn("No answer from Baton.");
  } finally {
    button.ariaBusy = null;
  }
}

function offer() {
  for (const button of all("[data-suggests]")) button.hidden = false;
}

export function watchSuggestions() {
  offer();
  document.addEventListener("baton:shown", offer);
  document.addEventListener("click", (event) => {
    const [button, box, reply] = [around(event, "[data-suggests]"), one(".composer textarea"), one("#kind-reply:not([data-unavailable])")];
    if (button && !button.ariaBusy && box instanceof HTMLTextAreaElement && reply instanceof HTMLInputElement) void draft(button, box, reply);
  });
}
