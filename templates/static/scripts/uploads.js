// Files for a reply: chosen, pasted or dropped. Each is uploaded at once, and the form sends only its id.

import { all, around, one, toast, warn } from "./dom.js";

/** @param {HTMLElement} form With a file, a reply needs no words. */
const requireWords = (form) => one("textarea", form)?.toggleAttribute("required", !one("[name=file]", form));

/**
 * @param {HTMLElement} form
 * @param {HTMLElement} list
 * @param {File} file
 */
async function upload(form, list, file) {
  const chip = Object.assign(document.createElement("button"), { type: "button", className: "button", textContent: `${file.name}…`, ariaBusy: "true" });
  chip.onclick = () => {
    chip.remove();
    requireWords(form);
  };
  list.append(chip);
  try {
    const headers = { "X-CSRF-Token": one("[name=csrf]", form)?.getAttribute("value") ?? "" };
    const response = await fetch(`${list.dataset.uploads}?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file, headers, redirect: "error" });
    if (!response.ok) {
      chip.remove();
      return warn(one("main p", new DOMParser().parseFromString(await response.text(), "text/html"))?.textContent ?? `${file.name} was refused.`);
    }
    const { id } = await response.json();
    Object.assign(chip, { textContent: `${file.name} ✕`, ariaLabel: `Remove ${file.name}`, ariaBusy: null });
    chip.append(Object.assign(document.createElement("input"), { type: "hidden", name: "file", value: id }));
    requireWords(form);
  } catch {
    chip.remove();
    warn(`${file.name} could not be uploaded. It may be too large.`);
  }
}

/**
 * @param {Event} event
 * @param {FileList | null | undefined} files
 */
function attach(event, files) {
  const [list, reply] = [one("[data-uploads]"), one("#kind-reply:not([data-unavailable])")];
  const form = list?.closest("form");
  if (!files?.length || !list || !form || !around(event, "#pane")) return;
  event.preventDefault();
  if (!(reply instanceof HTMLInputElement)) return toast("Files go with a reply, and you cannot send one from this task.");
  // A note that is being written must not turn into a reply unasked.
  if (!reply.checked && form.querySelector("textarea")?.value.trim()) return toast("Files go with a reply. Choose Reply to user first.");
  reply.click();
  for (const file of files) void upload(form, list, file);
}

function offerChoosing() {
  for (const label of all(".attach")) label.hidden = false;
}

export function watchUploads() {
  offerChoosing();
  document.addEventListener("baton:shown", offerChoosing);
  // Text that is copied from a document often brings a picture of itself along.
  document.addEventListener("paste", (event) => event.clipboardData?.getData("text/plain") || attach(event, event.clipboardData?.files));
  document.addEventListener("dragover", (event) => around(event, "#pane") && one("[data-uploads]") && event.preventDefault());
  document.addEventListener("drop", (event) => attach(event, event.dataTransfer?.files));
  document.addEventListener("change", (event) => {
    const input = around(event, ".attach input");
    if (!(input instanceof HTMLInputElement)) return;
    attach(event, input.files);
    input.value = "";
  });
  document.addEventListener(
    "submit",
    (event) => {
      if (!around(event, ".composer")?.querySelector("[aria-busy]")) return;
      event.preventDefault();
      toast("A file is still uploading.");
    },
    true,
  );
  document.addEventListener("baton:sent", (event) => {
    const form = around(event, ".composer");
    if (!form || !one("[data-uploads]", form)) return;
    one("[data-uploads]", form)?.replaceChildren();
    requireWords(form);
  });
}
