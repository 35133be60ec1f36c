// The YAML: a transparent text area over a painting of the lines that are in view.

import { soon } from "./editor-queue.js";
import { part, remember, send, session, yaml } from "./editor-session.js";

/** Colours only: a key, text in quotes, or a comment. */
const TOKEN = /(?<key>(?<=^[\s-]*|[{,] ?)[\w.-]+(?=:(?: |$)))|(?<quoted>(?<!\w)(?:"(?:[^"\\]|\\.)*"|'[^']*'))|(?<comment>(?<=^|\s)#.*)/g;

const painted = part("painted");
/** @type {Pick<import("./editor-session.js").View, "marks" | "lines">} */
let shown = { marks: [], lines: null };
let caretLine = 0;

const lineHeight = () => parseFloat(getComputedStyle(yaml).lineHeight);

/**
 * @param {string} className
 * @param {(string | Node)[]} children
 */
function span(className, ...children) {
  const element = Object.assign(document.createElement("span"), { className });
  element.append(...children);
  return element;
}

/**
 * @param {string} text
 * @param {number} number
 */
function paintLine(text, number) {
  const words = span("tokens");
  let at = 0;
  for (const token of text.matchAll(TOKEN)) {
    const kind = Object.entries(token.groups ?? {}).find(([, matched]) => matched)?.[0] ?? "";
    words.append(text.slice(at, token.index), span(kind, token[0]));
    at = token.index + token[0].length;
  }
  words.append(text.slice(at));
  const marks = shown.marks.filter((mark) => mark.line === number);
  const waves = marks.map(({ column, length, tone }) => {
    const letters = [...text];
    return span("wave", letters.slice(0, column - 1).join(""), span(tone, letters.splice(column - 1, length).join("") || " "));
  });
  const isChosen = shown.lines && number >= shown.lines.start && number < shown.lines.end;
  const gutter = span(`gutter ${marks.map((mark) => mark.tone).join(" ")}`, String(number));
  return span(isChosen ? "text-line chosen" : "text-line", words, ...waves, gutter);
}

function paint() {
  const [height, top] = [lineHeight(), yaml.scrollTop];
  const first = Math.max(0, Math.floor(top / height) - 1);
  const lines = yaml.value.split("\n").slice(first, first + yaml.clientHeight / height + 3);
  painted.replaceChildren(...lines.map((text, index) => paintLine(text, first + index + 1)));
  painted.style.translate = `0 ${first * height - top}px`;
  painted.style.setProperty("--scrolled", `${-yaml.scrollLeft}px`);
}

/**
 * Scrolls as little as shows these lines and one around them, or the first of them if they are too many.
 * @param {number} first
 * @param {number} last
 */
function reveal(first, last = first) {
  const height = lineHeight();
  yaml.scrollTop = Math.min((first - 2) * height, Math.max(yaml.scrollTop, (last + 2) * height - yaml.clientHeight));
}

/** @param {import("./editor-session.js").View} view */
export function showSource(view) {
  const hasMoved = JSON.stringify(view.lines) !== JSON.stringify(shown.lines);
  if (view.lines && hasMoved && document.activeElement !== yaml) reveal(view.lines.start, view.lines.end);
  shown = view;
  paint();
}

/** @param {number} line */
export function goToLine(line) {
  const before = yaml.value.split("\n", Math.max(0, line - 1)).reduce((sum, text) => sum + text.length + 1, 0);
  yaml.focus();
  yaml.setSelectionRange(before, before);
  reveal(line);
  follow();
}

/** The graph follows the caret. */
function follow() {
  caretLine = lineOfCaret();
  soon(() => send({ line: caretLine }));
}

const lineOfCaret = () => yaml.value.slice(0, yaml.selectionStart).split("\n").length;

function typed() {
  remember("yaml");
  session.isFormStale = true;
  paint();
  follow();
}

export function watchSource() {
  yaml.addEventListener("input", typed);
  for (const type of ["scroll", "baton:replaced"]) yaml.addEventListener(type, paint);
  for (const moved of ["keyup", "click"]) yaml.addEventListener(moved, () => lineOfCaret() !== caretLine && follow());
  yaml.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || yaml.readOnly) return;
    event.preventDefault();
    const line = yaml.value.slice(0, yaml.selectionStart).split("\n").pop() ?? "";
    const indent = " ".repeat(/^ *(- )?/.exec(line)?.[0].length ?? 0);
    yaml.setRangeText(`\n${indent}`, yaml.selectionStart, yaml.selectionEnd, "end");
    reveal(lineOfCaret());
    typed();
  });
  new ResizeObserver(paint).observe(yaml);
}
