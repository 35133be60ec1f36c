// The text being edited, its history, and the steps that change it.

import { FIELD, one, toast } from "./dom.js";
import { enqueue, flush, queue } from "./editor-queue.js";
import { Outage, ask } from "./editor-server.js";
import { suspendKeys } from "./presses.js";

/**
 * @typedef {object} Step What `editor/view.rs` takes, less what the session adds.
 * @property {{ do: string, at?: string, node?: string, to?: unknown, [field: string]: unknown }} [edit]
 * @property {string} [from]
 * @property {string} [to]
 * @property {"kind" | "node"} [pick]
 * @property {number} [line]
 * @property {string} [select] A node to go to.
 * @property {string} [focus] The field to be in afterwards.
 *
 * @typedef {{ line: number, column: number, length: number, tone: string }} Mark
 *
 * @typedef {[from: string, to: string | null][]} Moves Pointers that an edit has changed, or taken away.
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
 * @property {Moves} moves
 */

/** Typing in one place is undone as one, unless it rests for this long. */
const UNDO_PAUSE_MS = 1500;
const MOST_UNDONE = 200;

/** @param {string} id An element that the page always has. */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const root = part("editor");
const panel = part("panel");
export const yaml = /** @type {HTMLTextAreaElement} */ (part("yaml"));

export const session = {
  /** @type {string | null} */
  node: null,
  tab: "node",
  version: root.dataset.version,
  saved: yaml.value,
  /** @type {string | undefined} The text whose graph is on the screen. */
  drawn: undefined,
  /** A step is on its way that ends in a field or a list, where the next letters belong. */
  isAsking: false,
  /** The text has been typed in or undone since the form was drawn. */
  isFormStale: false,
  /** @type {(view: View, step: Step, isLatest: boolean) => void} */
  show: () => {},
  /** @type {(step: Step) => void} Runs when a step that was asking has come back, or failed. */
  answered: () => {},
};

/** @type {Record<"undo" | "redo", { text: string, node: string | null }[]>} */
const history = { undo: [], redo: [] };
let last = { text: yaml.value, place: "", at: 0 };
/** @type {{ node: string | null, tab: string }} What the panel was drawn for. */
let form = { node: null, tab: "node" };
/** The last view left the panel to a later job, which may bring none. */
let isFormDue = false;
/** Undos and redos that wait for their turn. */
let travels = 0;
/** The id of the control that had the focus when the panel was locked. */
let lockedIn = "";
/** @type {Set<Step>} Those that the server has yet to take. */
const waiting = new Set();

export const isUnsaved = () => yaml.value !== session.saved || [...waiting].some((step) => step.edit ?? step.to);

/** The form names values by their place in the text, so it is locked unless it is of this text and this selection. */
export function lockForm() {
  const isOfOtherText = session.isFormStale || travels > 0;
  const isLocked = isOfOtherText || form.tab !== session.tab || (form.tab === "node" && form.node !== session.node);
  root.classList.toggle("is-behind", isOfOtherText);
  root.classList.toggle("lacks-form", isLocked && Boolean(queue.outage));
  if (isLocked === panel.inert) return;
  const focused = isLocked ? one(":focus", panel) : null;
  panel.inert = isLocked;
  if (focused?.matches(FIELD)) suspendKeys();
  if (!isLocked && document.activeElement === document.body) document.getElementById(lockedIn)?.focus();
  lockedIn = focused?.id ?? "";
  focused?.blur();
}

queue.catchUp = () => void send();
queue.changed = () => {
  const { outage } = queue;
  if (isFormDue && !queue.isBusy() && !outage) {
    isFormDue = false;
    return queue.catchUp();
  }
  root.ariaBusy = String(queue.isBusy());
  part("unsaved").hidden = !isUnsaved() && session.version !== "";
  part("outdated").hidden = !isUnsaved();
  for (const [name, texts] of Object.entries(history)) one(`[data-command=${name}]`)?.toggleAttribute("disabled", !texts.length);
  part("outage").hidden = !outage;
  part("sign-in").hidden = !outage?.isSignedOut;
  if (outage && part("outage-cause").textContent !== outage.message) part("outage-cause").textContent = outage.message;
  // Only the server can bring the form and the text together, so until it does, only one of them is changed.
  yaml.readOnly = outage ? queue.hasChanges() : [...waiting].some(({ edit }) => edit?.at ?? edit?.field);
  lockForm();
};

/**
 * Where the value that was at `pointer` is now, if it is still there.
 * @param {string} pointer
 * @param {Moves} moves
 */
export function moved(pointer, moves) {
  const move = moves.find(([from]) => `${pointer}/`.startsWith(`${from}/`));
  return move ? move[1] && move[1] + pointer.slice(move[0].length) : pointer;
}

/**
 * Keeps a step about the same things, now that another has moved or renamed them. If they are gone, so is its edit.
 * @param {Step} step It is changed in place.
 * @param {Step} taken
 * @param {View} view What `taken` led to.
 */
export function retarget(step, taken, view) {
  const { edit } = step;
  const at = edit?.at && moved(edit.at, view.moves);
  if (edit && at) edit.at = at;
  if (at === null || (taken.edit?.do === "remove_node" && edit?.node === taken.edit.node)) delete step.edit;
  if (taken.edit?.do !== "rename_node") return;
  for (const part of /** @type {Record<string, unknown>[]} */ ([step, edit ?? {}])) {
    for (const field of ["node", "from", "to"]) if (part[field] === taken.edit.node) part[field] = view.node;
  }
}

/** @param {string} place Where the change was typed, if it was. */
export function remember(place) {
  if (yaml.value === last.text) return;
  if (!place || place !== last.place || Date.now() - last.at > UNDO_PAUSE_MS) history.undo.push({ text: last.text, node: session.node });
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
  yaml.dispatchEvent(new Event("baton:replaced"));
}

/**
 * @param {Step} step
 * @param {string} place
 * @returns {Promise<void>}
 */
async function take(step, place) {
  const [text, node, tab] = [yaml.value, session.node, session.tab];
  /** @type {View} */
  const view = await ask("view", { text, node, tab, is_drawn: text === session.drawn, ...step });
  // Typing in the YAML meanwhile asks for a view of its own, and an edit is made again on top of it.
  if (yaml.value !== text && view.text !== text) return take(step, place);
  waiting.delete(step);
  if (yaml.value !== text) return;
  if (view.text !== text) replaceText(view.text);
  remember(place);
  for (const later of waiting) retarget(later, step, view);
  if (session.node === node) session.node = view.node;
  if (step.edit?.do === "rename_node" && form.node === step.edit.node) form.node = view.node;
  if (view.graph !== null) session.drawn = view.text;
  const isLatest = queue.isAtLast();
  isFormDue = !isLatest;
  if (isLatest) [form, session.isFormStale] = [{ node: view.node, tab }, false];
  session.show(view, step, isLatest);
}

/**
 * @param {Step} step
 * @param {string} place
 */
export async function send(step = {}, place = "") {
  if (step.pick && session.isAsking) return;
  const asks = Boolean(step.pick ?? step.from ?? step.focus) || step.edit?.do === "connect" || (step.edit?.do === "add" && !step.edit.text);
  const kind = (step.edit ?? step.to) ? "change" : asks ? "request" : "view";
  session.isAsking ||= asks;
  if (kind !== "view") waiting.add(step);
  await enqueue(kind, () =>
    take(step, place).catch((error) => {
      if (error instanceof Outage) throw error;
      waiting.delete(step);
      // The form must not go on showing what was refused.
      if (kind === "change") void send();
      throw error;
    }),
  );
  if (kind !== "change") waiting.delete(step);
  if (!asks) return;
  session.isAsking = false;
  session.answered(step);
}

/** @param {"undo" | "redo"} way */
function restore(way) {
  const then = history[way].pop();
  if (!then) return;
  history[way === "undo" ? "redo" : "undo"].push({ text: yaml.value, node: session.node });
  replaceText(then.text);
  session.node = then.node ?? session.node;
  last = { text: then.text, place: "", at: 0 };
  session.isFormStale = true;
}

/** @param {"undo" | "redo"} way It waits for earlier edits, but never out an outage, after which it would come as a surprise. */
export function travel(way) {
  const refuse = () => toast(`Nothing was ${way}ne, because your last edits are still waiting for Baton.`);
  flush();
  if (!queue.hasChanges() && !travels) restore(way);
  else if (queue.outage) return refuse();
  else {
    let hasRun = false;
    travels++;
    void enqueue("request", async () => {
      hasRun = true;
      restore(way);
    }).then(() => {
      travels--;
      if (!hasRun) refuse();
      lockForm();
    });
  }
  void send();
}
