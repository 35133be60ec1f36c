// The work that is on its way to the server. It goes one job at a time, and changes wait out an outage.

import { toast } from "./dom.js";
import { Outage } from "./editor-server.js";

/**
 * What an outage does to a job: a `change` is kept, a `request` is refused in words, and a `view` is dropped.
 * @typedef {"change" | "request" | "view"} Kind
 * @typedef {{ kind: Kind, work: () => Promise<void>, done: () => void }} Job
 */

const TYPING_PAUSE_MS = 250;
const RETRY_MS = 2000;

/** @type {Job[]} */
let jobs = [];
let isRunning = false;
/** @type {{ timer: ReturnType<typeof setTimeout>, work: () => void } | undefined} */
let pending;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let retry;

export const queue = {
  /** @type {Outage | undefined} */
  outage: undefined,
  isBusy: () => isRunning || pending !== undefined,
  hasChanges: () => jobs.some((job) => job.kind === "change"),
  /** Nothing waits behind the job that is running. */
  isAtLast: () => jobs.length === 1 && pending === undefined,
  /** Runs whenever one of the above may have changed. */
  changed: () => {},
  /** Brings the page up to date after an outage. */
  catchUp: () => {},
};

/** @param {Outage} outage */
function waitOut(outage) {
  if (jobs.some((job) => job.kind === "request")) toast(outage.message);
  for (const job of jobs) job.done();
  jobs = jobs.filter((job) => job.kind === "change");
  queue.outage = outage;
  retry = setTimeout(queue.catchUp, RETRY_MS);
}

async function run() {
  isRunning = true;
  clearTimeout(retry);
  try {
    while (jobs.length) {
      await jobs[0].work().catch((error) => {
        if (error instanceof Outage) throw error;
        toast(error.message);
      });
      jobs.shift()?.done();
    }
    queue.outage = undefined;
  } catch (outage) {
    waitOut(/** @type {Outage} */ (outage));
  }
  isRunning = false;
  queue.changed();
}

/**
 * @param {Kind} kind
 * @param {() => Promise<void>} work Runs after all that came before it.
 * @returns {Promise<void>} Settles when it has run, or an outage has held it up.
 */
export function enqueue(kind, work) {
  flush();
  return new Promise((done) => {
    jobs.push({ kind, work, done });
    if (!isRunning) void run();
    queue.changed();
  });
}

/** @param {() => void} work Runs when typing pauses, or before anything else is sent. */
export function soon(work) {
  clearTimeout(pending?.timer);
  pending = { timer: setTimeout(flush, TYPING_PAUSE_MS), work };
  queue.changed();
}

export function flush() {
  const due = pending;
  pending = undefined;
  clearTimeout(due?.timer);
  due?.work();
  if (due) queue.changed();
}

addEventListener("online", () => queue.outage && queue.catchUp());
