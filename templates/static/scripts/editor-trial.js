// Try it: a chat with the saved pipeline, whose run is followed until it ends.

import { around, toast } from "./dom.js";
import { light } from "./editor-canvas.js";
import { ask } from "./editor-server.js";
import { part, session } from "./editor-session.js";
import { rest } from "./presses.js";

/** @typedef {{ run: string | null, path: string[], taken: [node: string, field: string][], status: string | null, is_active: boolean, chat: string }} Progress */

const POLL_MS = 700;

const log = part("trial-log");
const invitation = [...log.childNodes];
/** @type {Progress | undefined} */
let progress;
/** Turns go one at a time, so that each knows the run that the last one started. */
let turns = Promise.resolve();
let waiting = 0;
/** The text that the run began with. In any other, its routes may be other wires. */
let ran = "";

export const showPath = () => light(session.tab === "try" && session.drawn === ran ? progress : undefined);

/** @param {() => Promise<void> | void} work */
function inTurn(work) {
  waiting++;
  turns = turns.then(work).catch((error) => toast(error.message)).finally(() => waiting--);
  return turns;
}

/** @param {string} [text] With none, it only looks. */
async function turn(text) {
  const { saved } = session;
  /** @type {Progress} */
  const latest = await ask("try", { run: progress?.run, is_first: !progress, text });
  if (latest.chat !== progress?.chat) {
    log.innerHTML = latest.chat;
    log.scrollTop = log.scrollHeight;
  }
  if (latest.run !== progress?.run) ran = saved;
  progress = latest;
  showPath();
}

export function watchTrial() {
  const form = /** @type {HTMLFormElement} */ (part("say"));
  const box = /** @type {HTMLTextAreaElement} */ (form.elements.namedItem("text"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const text = box.value;
    box.value = "";
    inTurn(() =>
      turn(text).catch((error) => {
        box.value ||= text;
        throw error;
      }),
    );
  });
  form.addEventListener("reset", () =>
    inTurn(() => {
      progress = undefined;
      log.replaceChildren(...invitation);
      showPath();
    }),
  );
  log.addEventListener("click", (event) => {
    const text = around(event, "[data-say]")?.dataset.say;
    if (text) rest(inTurn(() => turn(text)));
  });
  setInterval(() => progress?.is_active && session.tab === "try" && !document.hidden && !waiting && inTurn(() => turn()), POLL_MS);
}
