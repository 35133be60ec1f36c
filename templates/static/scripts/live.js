// Listens for changes. The events carry nothing: the page is fetched again, under the usual rules of who sees what.

import { one } from "./dom.js";
import { refresh } from "./page.js";

const RETRY_MS = 2000;
/** Keeps "40 min left" true. */
const TICK_MS = 60_000;
/** No event tells that a message has been sent, since one for each would cost more than sending it. */
const PENDING_MS = 1500;

/** @type {EventSource | undefined} */
let source;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let retry;

const address = () => new URL(`/live?task=${one("#pane")?.dataset.task ?? ""}&conversations=${!!one("[data-conversations]")}`, location.href).href;

/** @param {"live" | "lost"} state */
function showConnection(state) {
  document.body.dataset.connection = state;
  one("#offline")?.toggleAttribute("hidden", state === "live");
}

function disconnect() {
  clearTimeout(retry);
  source?.close();
  source = undefined;
}

function connect() {
  disconnect();
  // Browsers allow six connections to a host, so tabs in the background give theirs up.
  if (document.hidden) return;
  source = new EventSource(address());
  source.onmessage = () => void refresh();
  source.onopen = () => {
    showConnection("live");
    void refresh();
  };
  source.onerror = () => {
    disconnect();
    retry = setTimeout(() => {
      showConnection("lost");
      // If the session has ended, this leads to the sign-in page.
      void refresh();
      connect();
    }, document.body.dataset.connection === "lost" ? RETRY_MS : RETRY_MS / 4);
  };
}

export function stayLive() {
  if (document.body.hasAttribute("data-still")) return;
  connect();
  document.addEventListener("visibilitychange", connect);
  document.addEventListener("baton:shown", () => source?.url !== address() && connect());
  addEventListener("pagehide", disconnect);
  setInterval(() => source && void refresh(), TICK_MS);
  setInterval(() => source && one("[data-pending]") && void refresh(), PENDING_MS);
}
