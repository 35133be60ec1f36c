// Brings the parts of a page marked `data-live` up to date, without disturbing whoever is using them.

import { all, one } from "./dom.js";
import { retype, typed } from "./drafts.js";

/** @type {WeakMap<Element, string>} Each region as the server sent it, before anybody touched it. */
const sent = new WeakMap();

/** @param {ParentNode} root */
export function remember(root) {
  for (const region of all("[data-live]", root)) sent.set(region, region.outerHTML);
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

/**
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 */
function replace(region, fresh) {
  const draft = typed(region);
  sent.set(fresh, fresh.outerHTML);
  for (const { id } of all("details[open][id]", region)) one(`#${CSS.escape(id)}`, fresh)?.setAttribute("open", "");
  keepingFocus(() => region.replaceWith(fresh));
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
    else if (next.outerHTML !== row.outerHTML) keepingFocus(() => row.replaceWith(next.cloneNode(true)));
  }
  list.onpointerleave = () => replace(list, fresh);
}

/**
 * @param {Document} page
 * @param {boolean} mayMove Whether rows may move under the pointer, as they may when its owner has just acted.
 */
export function update(page, mayMove) {
  const following = all("[data-follow]").filter((box) => box.scrollHeight - box.scrollTop - box.clientHeight < 40 && box.scrollTop > 0);
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.outerHTML === sent.get(region)) continue;
    const pointedAt = one("[data-row]:hover", region) && matchMedia("(hover: hover)").matches;
    if (pointedAt && !mayMove) holdStill(region, fresh);
    else replace(region, fresh);
  }
  for (const box of following) box.scrollTop = box.scrollHeight;
  document.title = page.title;
}
