// The count in the title of a tab that is not kept live, and notifications for those who want them.

import { one, toast } from "./dom.js";

/** @typedef {{ task_id: string, title: string, seq: number }} Unread */

const POLL_MS = 15_000;
const WANTED = "notifications";

const canNotify = "Notification" in window && "locks" in navigator;
const isWanted = () => canNotify && Notification.permission === "granted" && localStorage.getItem(WANTED) === "on";

/** @returns {Promise<Unread[] | undefined>} */
async function count() {
  const unread = await fetch("/unread").then((response) => (response.ok ? response.json() : undefined), () => undefined);
  if (unread) document.title = document.title.replace(/^(\(\d+\) )?/, unread.length ? `(${unread.length}) ` : "");
  return unread;
}

/** One tab listens for all, for as long as it is open. */
function notify() {
  /** @type {Set<string> | undefined} */
  let known;
  const look = async () => {
    const unread = await count();
    if (!unread) return;
    for (const { task_id, title, seq } of unread) {
      if (!known || known.has(`${task_id} ${seq}`) || !isWanted()) continue;
      new Notification(title, { body: "There is something new to read.", tag: task_id }).onclick = () => {
        window.focus();
        location.assign(`/tasks/${task_id}`);
      };
    }
    known = new Set(unread.map(({ task_id, seq }) => `${task_id} ${seq}`));
  };
  Object.assign(new EventSource("/live"), { onopen: look, onmessage: look });
  return new Promise(() => {});
}

export function watchUnread() {
  setInterval(() => (document.hidden || document.body.hasAttribute("data-still")) && void count(), POLL_MS);
  const button = one("#notifications");
  if (!button || !canNotify) return;
  let isListening = false;
  const follow = () => {
    button.ariaPressed = String(isWanted());
    if (isWanted() && !isListening) void navigator.locks.request(WANTED, notify);
    isListening ||= isWanted();
  };
  button.hidden = false;
  button.onclick = async () => {
    const turnsOn = !isWanted();
    localStorage.setItem(WANTED, turnsOn ? "on" : "off");
    if (turnsOn && (await Notification.requestPermission()) !== "granted") toast("Allow notifications for this site in the browser's settings.");
    else toast(turnsOn ? "You will be notified while a tab of Baton is open" : "Notifications are off");
    follow();
  };
  follow();
}
