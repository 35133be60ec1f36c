// The graph that the server drew: selecting, zooming, panning, moving a node, and pulling a wire from a port.

import { all, around, one } from "./dom.js";
import { part, send, session } from "./editor-session.js";

const [LEAST_ZOOM, MOST_ZOOM] = [0.1, 2];
/** A large graph opens no smaller than can be read. */
const LEAST_FIRST_ZOOM = 0.7;
/** A press that moves less than this is a click. */
const DRAG_PIXELS = 5;

export const canvas = part("canvas");
let zoom = 1;

const drawing = () => canvas.querySelector("svg.flow-graph");
export const selected = () => (session.node === null ? null : one(`[data-node="${CSS.escape(session.node)}"]`, canvas));

function size() {
  const svg = drawing();
  return svg instanceof SVGSVGElement ? svg.viewBox.baseVal : { width: 1, height: 1 };
}

function resize() {
  drawing()?.setAttribute("width", String(size().width * zoom));
  drawing()?.setAttribute("height", String(size().height * zoom));
}

/** @param {number} factor The middle of the view stays where it is. */
export function zoomBy(factor) {
  const [x, y] = [canvas.clientWidth / 2, canvas.clientHeight / 2];
  const [left, top] = [(canvas.scrollLeft + x) / canvas.scrollWidth, (canvas.scrollTop + y) / canvas.scrollHeight];
  zoom = Math.min(MOST_ZOOM, Math.max(LEAST_ZOOM, zoom * factor));
  resize();
  canvas.scrollTo(left * canvas.scrollWidth - x, top * canvas.scrollHeight - y);
}

const zoomToWidth = () => Math.min(1, (canvas.clientWidth - 50) / size().width);

export const fit = () => zoomBy(Math.min(zoomToWidth(), (canvas.clientHeight - 130) / size().height) / zoom);

/** @param {string} markup */
export function draw(markup) {
  const isFirst = !canvas.firstElementChild;
  const { scrollLeft, scrollTop } = canvas;
  canvas.innerHTML = markup;
  resize();
  canvas.scrollTo(scrollLeft, scrollTop);
  if (!isFirst) return;
  zoomBy(Math.max(LEAST_FIRST_ZOOM, zoomToWidth()));
  canvas.scrollTop = 0;
  one(".flag", canvas)?.scrollIntoView({ block: "nearest", inline: "center" });
}

export function showSelection() {
  const node = selected();
  if (node?.id !== canvas.getAttribute("aria-activedescendant")) node?.scrollIntoView({ block: "nearest", inline: "nearest" });
  for (const step of all(".step", canvas)) step.classList.toggle("chosen", step === node);
  for (const wire of all(".wire", canvas)) wire.classList.toggle("chosen", wire.dataset.from === session.node);
  if (node) canvas.setAttribute("aria-activedescendant", node.id);
  else canvas.removeAttribute("aria-activedescendant");
}

/**
 * Lights up the way that a run has taken.
 * @param {{ path: string[], taken: [node: string, field: string][], status: string | null, is_active: boolean } | undefined} run
 */
export function light(run) {
  const path = run?.path ?? [];
  const taken = new Set(run?.taken.map(([node, field]) => `${node} ${field}`));
  canvas.classList.toggle("is-lit", path.length > 0);
  for (const wire of all(".wire", canvas)) wire.classList.toggle("taken", taken.has(`${wire.dataset.from} ${wire.dataset.field}`));
  for (const step of all(".step", canvas)) {
    const isLast = step.dataset.node === path.at(-1);
    step.classList.toggle("visited", path.includes(step.dataset.node ?? ""));
    step.classList.toggle("current", isLast && run?.is_active === true);
    step.classList.toggle("failed", isLast && run?.status === "failed");
  }
}

/** @param {Element} element */
function centre(element) {
  const { x, y, width, height } = (element.querySelector(".body") ?? element).getBoundingClientRect();
  return new DOMPoint(x + width / 2, y + height / 2);
}

/**
 * The nearest node in a direction; or with none selected, the first.
 * @param {number} dx
 * @param {number} dy
 */
export function neighbour(dx, dy) {
  const [steps, current] = [all(".step", canvas), selected()];
  if (!current) return (one(".step:has(.flag)", canvas) ?? steps[0])?.dataset.node;
  const from = centre(current);
  const distances = steps.map((step) => {
    const to = centre(step);
    const [ahead, aside] = [(to.x - from.x) * dx + (to.y - from.y) * dy, Math.abs((to.x - from.x) * dy + (to.y - from.y) * dx)];
    // Down and up go row by row, and left and right stay in the row while they can.
    return ahead > 1 ? (dy ? ahead * 100 + aside : ahead + aside * 100) : Infinity;
  });
  const least = Math.min(...distances);
  return least < Infinity ? steps[distances.indexOf(least)].dataset.node : undefined;
}

/**
 * @param {PointerEvent} start
 * @param {(event: PointerEvent) => void} move
 * @param {(event: PointerEvent) => void} [drop] Not called for a click, or a drag that was called off.
 */
function drag(start, move, drop) {
  const over = new AbortController();
  const options = { signal: over.signal };
  let hasMoved = false;
  const end = () => {
    over.abort();
    canvas.classList.remove("is-pulling");
    one("#pulled")?.removeAttribute("d");
    one(".aimed")?.classList.remove("aimed");
    one(".step[style]", canvas)?.removeAttribute("style");
  };
  addEventListener("pointermove", (event) => {
    hasMoved ||= Math.hypot(event.x - start.x, event.y - start.y) > DRAG_PIXELS;
    if (hasMoved) move(event);
  }, options);
  addEventListener("pointerup", (event) => {
    end();
    if (hasMoved) drop?.(event);
  }, options);
  addEventListener("pointercancel", end, options);
  addEventListener("keydown", (event) => event.key === "Escape" && end(), options);
}

/**
 * @param {PointerEvent} start
 * @param {string} from
 * @param {string} [field] Set when a wire that is there already is being moved.
 */
function pull(start, from, field) {
  const source = one(`[data-node="${CSS.escape(from)}"] .out`, canvas);
  const origin = source ? centre(source) : new DOMPoint(start.x, start.y);
  /** @param {DOMPoint} point */
  const inside = (point) => point.matrixTransform(/** @type {SVGSVGElement} */ (drawing()).getScreenCTM()?.inverse());
  const a = inside(origin);
  /** @param {PointerEvent} event */
  const under = (event) => document.elementFromPoint(event.x, event.y);
  drag(start, (event) => {
    const b = inside(new DOMPoint(event.x, event.y));
    canvas.classList.add("is-pulling");
    one("#pulled")?.setAttribute("d", `M${a.x} ${a.y}C${a.x} ${a.y + 50} ${b.x} ${b.y - 50} ${b.x} ${b.y}`);
    one(".aimed")?.classList.remove("aimed");
    under(event)?.closest("[data-target]")?.classList.add("aimed");
  }, (event) => {
    const to = under(event)?.closest("[data-target]")?.getAttribute("data-target");
    if (to === from) return;
    session.node = from;
    showSelection();
    if (to) send(field ? { edit: { do: "connect", node: from, field, to } } : { from, to });
    else if (!field && canvas.contains(under(event))) send({ pick: "kind", from });
    else send();
  });
}

/**
 * Gives a node a position.
 * @param {HTMLElement} step
 * @param {number} dx
 * @param {number} dy
 */
export function moveBy(step, dx, dy) {
  const { node, x, y } = step.dataset;
  const to = [Math.round(Number(x) + dx), Math.round(Number(y) + dy)];
  // A key may be pressed again before the graph has been redrawn.
  Object.assign(step.dataset, { x: to[0], y: to[1] });
  return send({ edit: { do: "move", node, to } }, `move ${node}`);
}

/**
 * @param {PointerEvent} start
 * @param {HTMLElement} step
 */
function carry(start, step) {
  /** @param {PointerEvent} event */
  const follow = (event) => {
    const [dx, dy] = [(event.x - start.x) / zoom, (event.y - start.y) / zoom];
    step.style.translate = `${dx}px ${dy}px`;
    return [dx, dy];
  };
  drag(start, follow, (event) => {
    const [dx, dy] = follow(event);
    // It waits where it was dropped until the graph is redrawn, and goes back if the edit is refused.
    void moveBy(step, dx, dy).then(() => step.removeAttribute("style"));
  });
}

export function watchCanvas() {
  canvas.addEventListener("pointerdown", (start) => {
    if (start.button !== 0) return;
    const [port, wire] = [around(start, ".out")?.parentElement, around(start, ".wire")];
    if (port || wire) return pull(start, port?.dataset.node ?? wire?.dataset.from ?? "", wire?.dataset.field);
    const { scrollLeft, scrollTop } = canvas;
    // A press on a scroll bar, or a finger, scrolls by itself.
    const isOnBar = start.target === canvas && (start.offsetX > canvas.clientWidth || start.offsetY > canvas.clientHeight);
    if (start.pointerType !== "mouse" || isOnBar) return;
    const step = around(start, ".step");
    if (step) return carry(start, step);
    drag(start, (event) => canvas.scrollTo(scrollLeft + start.x - event.x, scrollTop + start.y - event.y));
  });
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400));
  }, { passive: false });
}
