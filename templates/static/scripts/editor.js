// The flow editor's commands and keys. What a pipeline may hold, and what an edit does to it, only the server knows.

import { FIELD, around, one, toast } from "./dom.js";
import { canvas, draw, fit, moveBy, neighbour, selected, showSelection, watchCanvas, zoomBy } from "./editor-canvas.js";
import { dialog, showDialog, showMenu, watchDialogs } from "./editor-dialog.js";
import { focusField, followMoves, holdsDraft, pressInField, showPanel, watchPanel } from "./editor-panel.js";
import { enqueue, flush } from "./editor-queue.js";
import { ask, post } from "./editor-server.js";
import { isUnsaved, lockForm, part, send, session, travel, yaml } from "./editor-session.js";
import { goToLine, showSource, watchSource } from "./editor-source.js";
import { showPath, watchTrial } from "./editor-trial.js";
import { rest, suspendKeys } from "./presses.js";

const ZOOM_STEP = 1.25;
/** The spacing of the dots behind the graph. */
const MOVE_STEP = 16;

/** @type {string | null | undefined} The field to focus once the panel has it. */
let wanted;
/** @type {string[]} Keys that were pressed ahead of the field or the list that they are meant for. */
let typedAhead = [];
let findings = "";
/** The text whose changes were last shown, which is what Save writes. */
let reviewed = "";
let isReviewing = false;

session.show = (view, step, isLatest) => {
  if (view.graph !== null) draw(view.graph);
  canvas.classList.toggle("is-stale", !view.is_readable);
  showSelection();
  showPath();
  if (view.findings !== findings) part("findings").innerHTML = findings = view.findings;
  showSource(view);
  const deleted = step.edit?.do === "remove_node" && `Deleted ${step.edit.node}. Whatever led to it now leads to END.`;
  if (deleted || view.notice) toast([deleted, view.notice].filter(Boolean).join(" "));
  followMoves(step, view);
  wanted = view.focus ?? step.focus ?? wanted;
  // A form that is about to change again would only flicker.
  if (isLatest) {
    showPanel(view.panel);
    lockForm();
    if (wanted && !view.dialog) focusField(wanted);
    if (!view.dialog) wanted = undefined;
  }
  // A name must not answer a question that its typist has not seen.
  if (view.dialog && !step.pick && step.focus) typedAhead = [];
  if (view.dialog) showDialog(view.dialog);
  replayKeys();
};

session.answered = (step) => {
  if ((step.focus ?? step.pick) && !isAwaitingField() && !isInField()) suspendKeys();
  replayKeys();
};

const isAwaitingField = () => session.isAsking || (Boolean(wanted) && !dialog.open);
const isInField = () => Boolean(document.activeElement?.matches(`:is(#panel, #dialog) :is(${FIELD})`));

function replayKeys() {
  while (typedAhead.length && !isAwaitingField()) {
    const key = /** @type {string} */ (typedAhead.shift());
    if (isInField()) pressInField(key);
    else suspendKeys();
  }
}

/** @param {KeyboardEvent} event */
function typeAhead({ key, repeat }) {
  // A second Enter must not choose from a list that has yet to be seen.
  const endsText = ["Enter", "Tab", "Backspace"].includes(key) && typedAhead.length > 0 && typedAhead.at(-1) !== "Enter";
  if (!repeat && ([...key].length === 1 || endsText)) typedAhead.push(key);
}

/** @param {string} tab */
function turnTo(tab) {
  session.tab = tab;
  Object.assign(one(`[name=tab][value=${tab}]`) ?? {}, { checked: true });
  part("panel").hidden = tab === "try";
  part("trial").hidden = tab !== "try";
}

/** @param {string | null | undefined} node */
function select(node) {
  if (!node) return;
  session.node = node;
  turnTo("node");
  showSelection();
  send();
}

/** @param {import("./editor-session.js").Step} step */
function choose(step) {
  canvas.focus();
  if (step.select) return select(step.select);
  turnTo("node");
  send(step);
}

/** @param {(node: string) => void} command */
const onNode = (command) => () => session.node !== null && command(session.node);

async function review() {
  if (isReviewing) return;
  isReviewing = true;
  // Leaving a field sends what was typed in it, which the changes shown must include.
  if (one("#panel :focus")) canvas.focus();
  await enqueue("request", async () => {
    reviewed = yaml.value;
    showDialog((await ask("review", { text: reviewed, version: session.version })).dialog);
    void runTests(reviewed);
  });
  isReviewing = false;
}

function save() {
  const text = reviewed;
  dialog.close();
  void enqueue("change", async () => {
    const { version, outdated } = await ask("save", { text, version: session.version });
    session.version = version;
    session.saved = text;
    toast(outdated ? `Saved. ${outdated} ${outdated === 1 ? "run waits" : "runs wait"} on the old version: see Pipelines to upgrade.` : "Saved");
  });
}

/**
 * Save waits for the result, but a failure only warns: the test may be what is wrong.
 * @param {string} text
 */
async function runTests(text) {
  const [place, button] = [one("#tests", dialog), one("[data-command=save]", dialog)];
  if (!place) return;
  const { passed, results } = await ask("test", { text }).catch(() => ({ passed: false, results: "" }));
  place.innerHTML = results || '<p class="notice warn">The tests could not be run.</p>';
  button?.removeAttribute("disabled");
  if (passed) button?.focus();
  else button?.replaceChildren("Save anyway");
}

async function download() {
  const href = URL.createObjectURL(await post("download", { text: yaml.value, version: session.version }));
  Object.assign(document.createElement("a"), { href, download: part("editor").dataset.file?.split("/").pop() }).click();
  URL.revokeObjectURL(href);
}

/** @type {Record<string, (origin?: Element | null) => unknown>} */
const commands = {
  add: () => send({ pick: "kind" }),
  find: () => send({ pick: "node" }),
  append: onNode((from) => selected()?.hasAttribute("data-leads-on") && send({ pick: "kind", from })),
  connect: onNode((from) => selected()?.hasAttribute("data-leads-on") && send({ pick: "node", from })),
  entry: onNode((node) => send({ edit: { do: "make_entry", node } })),
  delete: onNode((node) => send({ edit: { do: "remove_node", node } })),
  unplace: onNode((node) => send({ edit: { do: "move", node, to: null } })),
  rename: onNode((node) => {
    if (session.tab === "node" && one("#panel:not([inert]) [data-of]")?.dataset.of === node) return focusField("node-name");
    turnTo("node");
    send({ focus: "node-name" });
  }),
  menu: (origin) => {
    const node = selected();
    if (node) showMenu(node, origin ?? node);
  },
  undo: () => travel("undo"),
  redo: () => travel("redo"),
  // A button that is pressed twice must not go on to press Save.
  review: (origin) => (origin ? rest(review()) : review()),
  save,
  download: () => rest(enqueue("request", download)),
  close: () => dialog.close(),
  fit,
  "zoom-in": () => zoomBy(ZOOM_STEP),
  "zoom-out": () => zoomBy(1 / ZOOM_STEP),
};

/** @type {Record<string, string>} Keys that work anywhere but in a field. */
const KEYS = { a: "add", "+": "add", "/": "find" };
/** @type {Record<string, string>} Keys that work on the graph, and in a node's menu. */
const NODE_KEYS = { c: "connect", n: "append", e: "entry", m: "menu", contextmenu: "menu", enter: "rename", f2: "rename", delete: "delete", backspace: "delete" };
/** @type {Record<string, [number, number]>} */
const ARROWS = { arrowup: [0, -1], arrowdown: [0, 1], arrowleft: [-1, 0], arrowright: [1, 0] };

/** @param {EventTarget | null} field A draft in it is dropped. */
function leave(field) {
  if (holdsDraft(field)) field.value = field.defaultValue;
  [wanted, typedAhead] = [undefined, []];
  canvas.focus();
}

/** @param {KeyboardEvent} event */
function actionOf(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    const command = { s: "review", y: "redo", z: event.shiftKey ? "redo" : "undo" }[key];
    // What has not become an edit is undone by its own field.
    const isOwn = command !== "review" && (holdsDraft(event.target) || around(event, "#say, .adder"));
    return command && !event.altKey && !isOwn ? commands[command] : undefined;
  }
  if (key === "escape") return one(":popover-open") || event.isComposing ? undefined : () => leave(event.target);
  if (event.altKey || around(event, "input:not([type=radio], [type=checkbox]), textarea, select")) return undefined;
  if (isAwaitingField()) return () => typeAhead(event);
  if (event.target === canvas && key in ARROWS) {
    const [[dx, dy], step] = [ARROWS[key], event.shiftKey && selected()];
    return () => (step ? moveBy(step, dx * MOVE_STEP, dy * MOVE_STEP) : select(neighbour(dx, dy)));
  }
  const tab = /^\d$/.test(key) && one(`.tabs label:nth-child(${key}) input`);
  if (tab) return () => (tab.focus(), tab.click());
  const isOnNode = event.target === canvas || (around(event, "#node-menu") && key !== "enter");
  const command = KEYS[key] ?? (isOnNode ? NODE_KEYS[key] : undefined);
  return command && !event.repeat ? () => run(command) : undefined;
}

/**
 * @param {string} command
 * @param {Element} [origin]
 */
function run(command, origin) {
  if (one("#node-menu:popover-open")) {
    part("node-menu").hidePopover();
    canvas.focus();
  }
  commands[command](origin);
}

// Ahead of the keys of every page, whose Esc would leave a field with its draft.
document.addEventListener("keydown", (event) => {
  const action = actionOf(event);
  // Under a dialog, Ctrl S does nothing, and so does not have the browser save the page.
  if (!action || (dialog.open && action !== commands.review)) return;
  event.preventDefault();
  if (!dialog.open) action();
}, true);

document.addEventListener("click", (event) => {
  const named = around(event, "[data-node], [data-select], .wire")?.dataset;
  select(named?.node ?? named?.select ?? named?.from);
  const [command, line] = [around(event, "[data-command]"), around(event, "[data-line]")?.dataset.line];
  if (command?.dataset.command) run(command.dataset.command, command);
  if (line) goToLine(Number(line));
});

canvas.addEventListener("contextmenu", (event) => {
  const node = around(event, "[data-node]");
  if (!node) return;
  event.preventDefault();
  select(node.dataset.node);
  // A menu that opened while the button is still down would close as it comes up.
  if (event.buttons) addEventListener("pointerup", () => setTimeout(commands.menu), { once: true });
  else commands.menu();
});

one(".tabs")?.addEventListener("change", ({ target }) => {
  turnTo(/** @type {HTMLInputElement} */ (target).value);
  send();
});

document.addEventListener("pointerdown", () => (typedAhead = []));
dialog.addEventListener("cancel", () => (wanted = undefined));
addEventListener("beforeunload", (event) => {
  flush();
  if (isUnsaved() || holdsDraft(document.activeElement)) event.preventDefault();
});

watchCanvas();
watchPanel();
watchSource();
watchDialogs(choose);
watchTrial();
send();
