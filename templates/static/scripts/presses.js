// One intent, one action. On every page, a second click or key does not act twice, or on what the first has just put there.
//
// A control that changes something is a button of a form that is posted, or is marked `data-once`. Once one has been
// pressed, they all rest until its result has been on the screen for a moment.

import { FIELD, all, around, toast } from "./dom.js";

/** Longer than a slow double click, and shorter than it takes to read anything. */
const REST_MS = 700;
/** The wait for a whole new page may be given up by the reader, of which no event tells. */
const LONGEST_LOAD_MS = 10_000;
/** A finger does not come down twice on the same pixel. */
const NEAR_PX = 16;

const ACTING = "form[method=post] button:not([type=button]), [data-once]";
const TOGGLES = ".menu > summary, [popovertarget]";
const CONTROLS = "a, button, summary, label, [role=option]";
const LAST_CLICK = "last-click";

let working = 0;
let resting = false;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let timer;
/** @type {{ x: number, y: number, at: number, control?: HTMLElement } | null} It may have been on the page before. */
let last = JSON.parse(sessionStorage.getItem(LAST_CLICK) ?? "null");
/** The pointer has come down where it has only just clicked. */
let isSecondClick = false;
/** @type {HTMLElement | null} The field that has the focus, or had it until the page took it away. */
let field = null;
let areKeysSuspended = false;

/** For keys that act without a control. */
export const isResting = () => resting;

function mark() {
  for (const control of all(ACTING)) control.ariaDisabled = resting ? "true" : null;
}

const newControls = new MutationObserver(mark);

function wake() {
  if (working || !resting) return;
  resting = false;
  newControls.disconnect();
  mark();
}

/**
 * Keeps the controls that change something from acting, until a moment after `work` has ended.
 * @param {Promise<unknown>} [work]
 */
export function rest(work = Promise.resolve()) {
  working++;
  resting = true;
  clearTimeout(timer);
  newControls.observe(document.body, { childList: true, subtree: true });
  mark();
  const end = () => {
    if (--working === 0) timer = setTimeout(wake, REST_MS);
  };
  work.then(end, end);
}

/** @param {Event} event */
function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {MouseEvent} event */
function click(event) {
  const [control, acting] = [around(event, CONTROLS), around(event, ACTING)];
  if (acting && resting) return drop(event);
  // After this click has done its work, which may be to send a form.
  if (acting?.hasAttribute("data-once")) setTimeout(() => rest());
  // Keys, scripts and labels make clicks too.
  if (!event.detail) return;
  if (isSecondClick && (!control || control !== last?.control || acting || control.matches(TOGGLES))) return drop(event);
  if (control) last = { x: event.clientX, y: event.clientY, at: Date.now(), control };
}

/** @param {string} url The page to load. Nothing on this one acts meanwhile. */
export function leaveFor(url) {
  rest(
    new Promise((resolve) => {
      addEventListener("pagehide", resolve, { once: true });
      setTimeout(resolve, LONGEST_LOAD_MS);
    }),
  );
  location.assign(url);
}

/** Letters that are meant for a field that is not there are no shortcuts, until Esc, Tab, a click or another field. */
export function suspendKeys() {
  areKeysSuspended = true;
}

const hasLostField = () => areKeysSuspended || (field !== null && (!field.isConnected || field.matches(":disabled")));

/** @param {Event} event */
function noteField(event) {
  [field, areKeysSuspended] = [around(event, FIELD), false];
}

/** @param {KeyboardEvent} event */
function guardKey(event) {
  if (["Escape", "Tab"].includes(event.key)) [field, areKeysSuspended] = [null, false];
  else if (around(event, FIELD)) noteField(event);
  if (!hasLostField() || event.ctrlKey || event.metaKey || event.altKey) return;
  event.stopImmediatePropagation();
  if (event.key.length === 1) toast("There is no field to type in now. Press Esc to use the shortcuts.");
}

export function guardPresses() {
  sessionStorage.removeItem(LAST_CLICK);
  addEventListener("pagehide", () => last && sessionStorage.setItem(LAST_CLICK, JSON.stringify({ ...last, control: undefined })));
  document.addEventListener(
    "pointerdown",
    ({ clientX, clientY }) => (isSecondClick = !!last && Date.now() - last.at < REST_MS && Math.hypot(clientX - last.x, clientY - last.y) < NEAR_PX),
    true,
  );
  document.addEventListener("keydown", () => ([last, isSecondClick] = [null, false]), true);
  // On a slow connection, a second click is aimed at what is still there, and lands on what has just come.
  document.addEventListener("baton:shown", () => last && (last.at = Date.now()));
  document.addEventListener("click", click, true);
  // A click beside a dialog closes it.
  document.addEventListener("cancel", (event) => isSecondClick && drop(event), true);
  document.addEventListener("submit", (event) => resting && around(event, "form[method=post]") && drop(event), true);
  addEventListener("keydown", guardKey, true);
  addEventListener("pointerdown", noteField, true);
  addEventListener("focusin", (event) => (around(event, FIELD) || !hasLostField()) && noteField(event));
  // Whoever types has something new in mind.
  document.addEventListener("input", wake, true);
  document.addEventListener("beforeinput", () => (last = null), true);
}
