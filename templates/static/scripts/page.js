// Opens tasks and sends forms in place, and fetches the page again when something has changed.

import { all, around, one, toast } from "./dom.js";
import { restoreDraft, saveDraft } from "./drafts.js";
import { rest } from "./presses.js";
import { remember, update } from "./regions.js";

/** How long the buttons rest after somebody else edits the task, so that nobody approves what they have not seen. */
const READING_TIME_MS = 1200;

const LONGEST_REST_MS = 3000;

/** Counts visits, so that a slow answer never overwrites a newer one. */
let visits = 0;
let pending = 0;
let refreshing = false;
let stale = false;

/** Whether what is on the screen is about to be replaced. */
export const busy = () => pending > 0;

/** @param {Response} response */
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** Which task is open, and which revision of it. */
const reading = () => ({ task: one("#pane")?.dataset.key, revision: one("[name=revision]")?.getAttribute("value") });

/** Fetches this page again. Calls that overlap become one more fetch. */
export async function refresh() {
  stale = true;
  if (refreshing || busy()) return;
  refreshing = true;
  stale = false;
  const [visit, began] = [visits, performance.now()];
  try {
    const response = await fetch(location.href, { headers: { "Baton-Refresh": "1" } });
    const page = await parse(response);
    if (visit !== visits) return;
    // Signed out, or no longer allowed to see this.
    if (response.redirected || [403, 404].includes(response.status)) return location.reload();
    if (!response.ok) return;
    const before = reading();
    update(page, "read");
    pauseIfEdited(before);
  } catch {
    // The live connection reports an outage, and catches up afterwards.
  } finally {
    // A page that is slow to make is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, Math.min(performance.now() - began, LONGEST_REST_MS)));
    refreshing = false;
    if (stale) void refresh();
  }
}

/** @param {ReturnType<typeof reading>} before */
function pauseIfEdited(before) {
  const [now, actions] = [reading(), one(".actions")];
  if (!actions || now.task !== before.task || now.revision === before.revision) return;
  toast("This task has just changed.");
  actions.inert = true;
  setTimeout(() => (actions.inert = false), READING_TIME_MS);
}

/** A conversation opens at its end. */
function showLatest() {
  for (const box of all("[data-follow=end]")) box.scrollTop = box.scrollHeight;
}

/**
 * @param {Document} page
 * @param {import("./regions.js").Cause} cause
 */
function show(page, cause) {
  const [queue, otherQueue] = [one("#queue"), page.getElementById("queue")];
  if (queue && otherQueue && queue.dataset.key !== otherQueue.dataset.key) {
    remember(otherQueue);
    queue.replaceWith(otherQueue);
  }
  const [pane, fresh] = [one("#pane"), page.getElementById("pane")];
  if (pane && fresh && pane.dataset.key !== fresh.dataset.key) {
    const hadFocus = pane.contains(document.activeElement);
    remember(fresh);
    pane.replaceWith(fresh);
    restoreDraft();
    showLatest();
    if (hadFocus) one("#pane")?.focus();
  }
  update(page, cause);
  one("#toast")?.replaceChildren(...all("#toast > *", page));
  one("[aria-invalid=true]")?.focus();
  document.dispatchEvent(new Event("baton:shown"));
}

/**
 * @param {string} url
 * @param {URLSearchParams} [body] Makes it a POST.
 * @param {() => void} [accepted] Runs when the server has taken the form.
 */
export async function visit(url, body, accepted) {
  const mine = ++visits;
  pending++;
  try {
    const response = await fetch(url, body && { method: "POST", body });
    const page = await parse(response);
    if (!page.body.classList.contains("app") && response.ok) return location.assign(response.url);
    if (response.ok) accepted?.();
    if (mine !== visits) return;
    if (!page.getElementById("pane")) {
      if (response.ok || !body) return location.assign(response.url);
      return toast(one("main p", page)?.textContent ?? "That did not work. Reload the page and try again.");
    }
    if (response.ok && response.url !== location.href) history.pushState(null, "", response.url);
    const before = reading();
    show(page, !body ? "read" : response.ok ? "accepted" : "refused");
    const isOwnVote = response.ok && body?.has("outcome");
    if (!isOwnVote) pauseIfEdited(before);
  } catch {
    toast(body ? "No answer from Baton. Check whether it went through before you try again." : "No connection to Baton.");
  } finally {
    pending--;
    if (stale) void refresh();
  }
}

/** @param {SubmitEvent} event */
function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.hasAttribute("data-in-place")) return;
  event.preventDefault();
  if (busy()) return;
  const body = new URLSearchParams([...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]));
  const box = form.querySelector("textarea");
  const text = box?.value ?? "";
  // Another task may be open by the time the answer comes.
  const pane = one("#pane");
  const sent = visit(event.submitter?.getAttribute("formaction") ?? form.action, body, () => {
    // Whatever was typed while it was on its way stays.
    if (box?.value.startsWith(text)) box.value = box.value.slice(text.length);
    // The same words, sent again on purpose, are a new message.
    one("[name=once]", form)?.setAttribute("value", crypto.getRandomValues(new Uint32Array(4)).join("-"));
    if (!box) {
      for (const control of form.elements) control.removeAttribute("data-typed");
      form.reset();
    }
    form.closest("details")?.removeAttribute("open");
    saveDraft(pane);
  });
  rest(sent);
  void sent.then(() => {
    if (!box) return;
    showLatest();
    form.scrollIntoView({ block: "nearest" });
  });
}

/** @param {MouseEvent} event */
function click(event) {
  for (const menu of all("details.menu[open]")) if (menu !== around(event, "details.menu")) menu.removeAttribute("open");
  const row = around(event, "a.row");
  if (!(row instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // J and K leave the focus in the list. Choosing a row moves it to the task.
  void visit(row.href).then(() => event.isTrusted && one("#pane")?.focus());
}

export function watchNavigation() {
  remember(document);
  showLatest();
  document.addEventListener("submit", submit);
  document.addEventListener("click", click);
  document.addEventListener("change", (event) => around(event, "select")?.closest("form[data-filters]")?.querySelector("button")?.click());
  // A page that Back brings out of memory still shows the filter that led away from it.
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) for (const form of document.forms) if (form.method === "get") form.reset();
  });
  addEventListener("popstate", () => one("#pane") && void visit(location.href));
}
