// Brings the parts of a page marked `data-live` up to date, without disturbing whoever is using them.

import { all, one } from "./dom.js";
import { keepingUnsent, retype, typed } from "./drafts.js";
import { rest } from "./presses.js";

/** @typedef {"read" | "accepted" | "refused"} Cause Whether the page was just fetched, or is the answer to a form. */

/** @type {WeakMap<Element, string>} Each region as the server sent it, before anybody touched it. */
const sent = new WeakMap();

/** @param {Element} part Every form has a new `once` each time, which is no change. */
const markup = (part) => part.outerHTML.replaceAll(/ name="once" value="[^"]*"| aria-disabled="true"/g, "");

/** @param {ParentNode} root */
export function remember(root) {
  for (const region of all("[data-live]", root)) sent.set(region, markup(region));
}

/**
 * Runs `change`, then puts the focus back on the element of the same id.
 * @param {() => void} change
 */
function keepingFocus(change) {
  const before = document.activeElement;
  change();
  if (before?.id && !before.isConnected) document.getElementById(before.id)?.focus({ preventScroll: true });
}

/** @param {HTMLElement} list */
const rowsWithButtons = (list) => all("[data-row]:has(button)", list).map((row) => row.id).join();

/**
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 * @param {string} [source] What it is compared with from now on.
 */
function replace(region, fresh, source = markup(fresh)) {
  const draft = typed(region);
  // A finger that is on its way to one row's button must not come down on another's.
  if (rowsWithButtons(region) !== rowsWithButtons(fresh)) rest();
  sent.set(fresh, source);
  for (const { id } of all("details[open][id]", region)) one(`#${CSS.escape(id)}`, fresh)?.setAttribute("open", "");
  keepingUnsent(region, () => keepingFocus(() => region.replaceWith(fresh)));
  retype(draft);
}

/**
 * Rows under the pointer change where they are, and none comes or goes until it leaves.
 * @param {HTMLElement} list
 * @param {HTMLElement} fresh
 */
function holdStill(list, fresh) {
  sent.delete(list);
  for (const row of all("[data-row]", list)) {
    const next = one(`#${CSS.escape(row.id)}`, fresh);
    if (!next) row.classList.add("gone");
    else if (markup(next) !== markup(row)) keepingFocus(() => row.replaceWith(next.cloneNode(true)));
  }
  list.onpointerleave = () => replace(list, fresh);
}

/**
 * @param {Document} page
 * @param {Cause} cause
 */
export function update(page, cause) {
  const following = all("[data-follow]").filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40 && (box.scrollTop > 0 || box.dataset.follow === "end"));
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || markup(fresh) === sent.get(region)) continue;
    const pointedAt = one("[data-row]:hover", region) && matchMedia("(hover: hover)").matches;
    if (pointedAt && cause === "read") holdStill(region, fresh);
    // A refusal's marks stay until the region has really changed.
    else replace(region, fresh, cause === "refused" ? sent.get(region) : undefined);
  }
  for (const box of following) box.scrollTop = box.scrollHeight;
  document.title = page.title;
}
