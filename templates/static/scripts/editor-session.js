// The text being edited, its history, and the steps on their way to the server, which go one at a time.

import { one, toast } from "./dom.js";

/**
 * @typedef {object} Step What `editor/view.rs` takes, less what the session adds.
 * @property {Record<string, unknown>} [edit]
 * @property {string} [from]
 * @property {string} [to]
 * @property {"kind" | "node"} [pick]
 * @property {number} [line]
 * @property {string} [select] A node to go to.
 * @property {string} [focus] The field to be in afterwards.
 *
 * @typedef {{ line: number, column: number, length: number, tone: string }} Mark
 *
 * @typedef {object} View
 * @property {string} text
 * @property {string | null} node
 * @property {{ start: number, end: number } | null} lines
 * @property {boolean} is_readable
 * @property {string | null} graph
 * @property {string} panel
 * @property {string} findings
 * @property {Mark[]} marks
 * @property {string | null} dialog
 * @property {string | null} notice
 * @property {string | null} focus
 */

const TYPING_PAUSE_MS = 250;
/** Typing in one place is undone as one, unless it rests for this long. */
const UNDO_PAUSE_MS = 1500;
const MOST_UNDONE = 200;

/** @param {string} id An element that the page always has. */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const root = part("editor");
export const yaml = /** @type {HTMLTextAreaElement} */ (part("yaml"));

export const session = {
  /** @type {string | null} */
  node: null,
  tab: "node",
  version: root.dataset.version,
  saved: yaml.value,
  /** A step is on its way that ends in a field or a list, where the next letters belong. */
  isAsking: false,
  /** @type {(view: View, step: Step, isLatest: boolean) => void} */
  show: () => {},
};

/** @type {{ undo: string[], redo: string[] }} */
const history = { undo: [], redo: [] };
let last = { text: yaml.value, place: "", at: 0 };
/** @type {string | undefined} The text whose graph is on the screen. */
let drawn;
let queue = Promise.resolve();
let queued = 0;
/** @type {{ timer: ReturnType<typeof setTimeout>, work: () => void } | undefined} */
let pending;

const isBusy = () => queued > 0 || pending !== undefined;
export const isUnsaved = () => yaml.value !== session.saved;

function showStanding() {
  root.ariaBusy = String(isBusy());
  part("unsaved").hidden = !isUnsaved() && session.version !== "";
  part("outdated").hidden = !isUnsaved();
  for (const [name, texts] of Object.entries(history)) one(`[data-command=${name}]`)?.toggleAttribute("disabled", !texts.length);
}

/**
 * @param {string} route
 * @param {object} body
 */
export async function post(route, body) {
  const request = {
    method: "POST",
    headers: { "X-CSRF-Token": root.dataset.csrf ?? "" },
    body: JSON.stringify({ file: root.dataset.file, ...body }),
  };
  const response = await fetch(`/pipelines/${route}`, request).catch(() => undefined);
  if (!response) throw new Error("No connection to Baton. Your changes are still here.");
  if (response.redirected) throw new Error("You have been signed out. Copy the YAML before you reload.");
  if (response.ok) return response;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  throw new Error(one("main p", page)?.textContent ?? "That did not work.");
}

/** @param {() => Promise<void>} work Runs after all that came before it. */
export function enqueue(work) {
  flush();
  queued++;
  showStanding();
  queue = queue
    .then(work)
    .catch((error) => toast(error.message))
    .finally(() => {
      queued--;
      showStanding();
    });
}

/** @param {() => void} work Runs when typing pauses, or before anything else is sent. */
export function soon(work) {
  clearTimeout(pending?.timer);
  pending = { timer: setTimeout(flush, TYPING_PAUSE_MS), work };
  showStanding();
}

export function flush() {
  const due = pending;
  pending = undefined;
  clearTimeout(due?.timer);
  due?.work();
}

/** @param {string} place Where the change was typed, if it was. */
export function remember(place) {
  if (yaml.value === last.text) return;
  if (!place || place !== last.place || Date.now() - last.at > UNDO_PAUSE_MS) history.undo.push(last.text);
  history.undo.splice(0, history.undo.length - MOST_UNDONE);
  history.redo = [];
  last = { text: yaml.value, place, at: Date.now() };
}

/** @param {string} text */
function replaceText(text) {
  const { scrollTop, selectionStart } = yaml;
  yaml.value = text;
  yaml.setSelectionRange(selectionStart, selectionStart);
  yaml.scrollTop = scrollTop;
}

/**
 * @param {Step} step
 * @param {string} place
 */
async function take(step, place) {
  const [text, node] = [yaml.value, session.node];
  /** @type {View} */
  const view = await (await post("view", { text, node, tab: session.tab, is_drawn: text === drawn, ...step })).json();
  // Typing in the YAML meanwhile wins, and asks for a view of its own.
  if (yaml.value !== text) return;
  if (view.text !== text) replaceText(view.text);
  remember(place);
  if (session.node === node) session.node = view.node;
  if (view.graph !== null) drawn = view.text;
  session.show(view, step, queued === 1 && !pending);
}

/**
 * @param {Step} step
 * @param {string} place
 */
export function send(step = {}, place = "") {
  const asks = Boolean(step.pick ?? step.from ?? step.focus) || step.edit?.do === "connect";
  session.isAsking ||= asks;
  enqueue(() => take(step, place).finally(() => asks && (session.isAsking = false)));
}

/** @param {"undo" | "redo"} way */
export const travel = (way) =>
  enqueue(async () => {
    const text = history[way].pop();
    if (text === undefined) return;
    history[way === "undo" ? "redo" : "undo"].push(yaml.value);
    replaceText(text);
    last = { text, place: "", at: 0 };
    root.toggleAttribute("data-travelling", true);
    await take({}, "").finally(() => root.removeAttribute("data-travelling"));
  });
