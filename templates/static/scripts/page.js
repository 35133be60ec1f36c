// Opens tasks and sends forms without leaving the page, and fetches the page again when something has changed.

import { all, around, one, toast, warn } from "./dom.js";
import { carryDrafts, keepingUnsent, restoreDraft, retype, saveDraft, typed } from "./drafts.js";
import { leaveFor, rest } from "./presses.js";
import { remember, update } from "./regions.js";

/** How much longer the buttons rest after somebody else edits the task, so that nobody approves what they have not seen. */
const READING_TIME_MS = 500;

const LONGEST_REST_MS = 3000;

/** Leaves what Baton has to say after a form for the page that is loaded next. */
const IN_BACKGROUND = { "Baton-Refresh": "1" };
const NO_CONNECTION = "No connection to Baton.";

/** Counts visits, so that a slow answer never overwrites a newer one. */
let visits = 0;
let pending = 0;
let refreshing = false;
let stale = false;

/** Whether what is on the screen is about to be replaced. */
export const busy = () => pending > 0;

/** @param {Response} response */
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** @param {Document} page An error page. */
const refusal = (page) => one("main p", page)?.textContent ?? "That did not work. Reload the page and try again.";

/** Which task is open, and which revision of it. */
const reading = () => ({ task: one("#pane")?.dataset.key, revision: one("[name=revision]")?.getAttribute("value") });

/** Fetches this page again. Calls that overlap become one more fetch. */
export async function refresh() {
  stale = true;
  if (refreshing || busy() || document.body.hasAttribute("data-still")) return;
  refreshing = true;
  stale = false;
  const [visit, began] = [visits, performance.now()];
  try {
    const response = await fetch(location.href, { headers: IN_BACKGROUND });
    const page = await parse(response);
    if (visit !== visits) return;
    const isOutOfReach = [403, 404].includes(response.status);
    if (isOutOfReach && one("#withdrawn")) return withdrawTask();
    // Signed out, or no longer allowed to see this.
    if (response.redirected || isOutOfReach) return location.reload();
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

/** Takes away a task that may no longer be seen, but not what was typed in it. The list goes on updating. */
function withdrawTask() {
  const [pane, notice] = [one("#pane"), one("#withdrawn")];
  if (!pane || !(notice instanceof HTMLTemplateElement)) return;
  delete pane.dataset.key;
  delete pane.dataset.task;
  keepingUnsent(pane, () => pane.replaceChildren(notice.content));
  history.replaceState(null, "", `/tasks${location.search}`);
  stale = true;
  document.dispatchEvent(new Event("baton:shown"));
}

/** @param {ReturnType<typeof reading>} before */
function pauseIfEdited(before) {
  const now = reading();
  if (now.task !== before.task || now.revision === before.revision) return;
  toast("This task has just changed.");
  rest(new Promise((resolve) => setTimeout(resolve, READING_TIME_MS)));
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
 * @param {() => void} [unanswered] Runs when there is no telling whether it has.
 */
export async function visit(url, body, accepted, unanswered) {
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
      return toast(refusal(page));
    }
    if (response.ok && response.url !== location.href) history.pushState(null, "", response.url);
    const before = reading();
    show(page, !body ? "read" : response.ok ? "accepted" : "refused");
    const isOwnVote = response.ok && body?.has("outcome");
    if (!isOwnVote) pauseIfEdited(before);
  } catch {
    unanswered?.();
    if (body) warn("No answer from Baton. Check whether it went through before you try again.");
    else toast(NO_CONNECTION);
  } finally {
    pending--;
    if (stale) void refresh();
  }
}

/**
 * Shows a page that has come as the answer to a form, and so cannot be loaded from an address.
 * @param {Document} page
 * @param {import("./drafts.js").Draft} draft
 */
function showAnswer(page, draft) {
  const [before, address] = [location.pathname, page.body.dataset.address ?? location.href];
  visits++;
  document.body.toggleAttribute("data-still", page.body.hasAttribute("data-still"));
  one("main")?.replaceWith(one("main", page) ?? "");
  if (new URL(address, location.href).pathname !== before) {
    history.pushState(null, "", address);
    addEventListener("popstate", () => location.pathname === before && location.reload());
  }
  retype(draft);
  (one("[autofocus]") ?? one("main"))?.focus();
  show(page, "accepted");
}

/**
 * Sends a form that leads to a whole page. Left to the browser, it would be lost along with the connection.
 * @param {HTMLFormElement} form
 * @param {string} url
 * @param {URLSearchParams} body
 */
async function sendForPage(form, url, body) {
  try {
    const response = await fetch(url, { method: "POST", body, headers: IN_BACKGROUND });
    if (response.redirected) {
      carryDrafts(form);
      return leaveFor(response.url);
    }
    const page = await parse(response);
    if (response.ok || one("main form", page)) return showAnswer(page, typed(document.body, response.ok ? form : undefined));
    // Anything else is a proxy's page, which cannot know whether Baton has acted.
    if (one("main p", page)) return warn(refusal(page));
  } catch {
    // Only the answer may have been lost.
  }
  warn("No answer from Baton, so this may or may not have gone through. Send it again: it will not be done twice.");
}

/**
 * Goes to a search or a filter, if Baton answers at all.
 * @param {string} url
 * @param {URLSearchParams} query
 */
function lookUp(url, query) {
  const target = Object.assign(new URL(url), { search: query, hash: "" });
  const probe = fetch(one("link[rel=icon]")?.getAttribute("href") ?? "", { method: "HEAD", cache: "no-store" });
  probe.then((response) => (response.status < 500 ? location.assign(target) : toast(NO_CONNECTION)), () => toast(NO_CONNECTION));
}

/** @param {SubmitEvent} event */
function submit(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || event.defaultPrevented) return;
  event.preventDefault();
  const url = event.submitter?.getAttribute("formaction") ?? form.action;
  const fields = new URLSearchParams([...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]));
  if (form.method === "get") lookUp(url, fields);
  else if (!form.hasAttribute("data-in-place")) rest(sendForPage(form, url, fields));
  else if (!busy()) sendInPlace(form, url, fields);
}

/**
 * @param {HTMLFormElement} form
 * @param {string} url
 * @param {URLSearchParams} body
 */
function sendInPlace(form, url, body) {
  const box = form.querySelector("textarea");
  const text = box?.value ?? "";
  // Another task may be open by the time the answer comes.
  const pane = one("#pane");
  const accepted = () => {
    // Whatever was typed while it was on its way stays.
    if (box?.value.startsWith(text)) box.value = box.value.slice(text.length);
    // The same words, sent again on purpose, are a new message.
    one("[name=once]", form)?.setAttribute("value", crypto.getRandomValues(new Uint32Array(4)).join("-"));
    if (!box) {
      for (const control of form.elements) control.removeAttribute("data-typed");
      form.reset();
    }
    form.closest("details")?.removeAttribute("open");
    form.dispatchEvent(new Event("baton:sent", { bubbles: true }));
    saveDraft(pane);
  };
  form.removeAttribute("data-unanswered");
  const sent = visit(url, body, accepted, () => form.setAttribute("data-unanswered", ""));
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

export function watchForms() {
  document.addEventListener("submit", submit);
}

export function watchNavigation() {
  remember(document);
  showLatest();
  document.addEventListener("click", click);
  document.addEventListener("change", (event) => around(event, "select")?.closest("form[data-filters]")?.querySelector("button")?.click());
  // A page that Back brings out of memory still shows the filter that led away from it.
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) for (const form of document.forms) if (form.method === "get") form.reset();
  });
  addEventListener("popstate", () => one("#pane") && void visit(location.href));
}
