// Pan and zoom. A drawing stays fitted to its canvas until the user moves it.

import { all, on, onRender } from "./dom.js";

/** @typedef {{ x: number, y: number, scale: number }} View */

const [MARGIN, SMALLEST, LEGIBLE, LARGEST, STEP, DRAG_PIXELS] = [28, 0.1, 0.62, 2, 1.25, 4];

/** @type {WeakMap<HTMLElement, View>} */
const chosen = new WeakMap();
/** @type {Map<number, { canvas: HTMLElement, x: number, y: number, hasMoved: boolean }>} by pointer; two make a pinch */
const drags = new Map();
const resizing = new ResizeObserver(() => all(".canvas").forEach(draw));

/**
 * A drawing too large to be read whole shows its beginning, with the place of most interest in sight.
 * @param {HTMLElement} canvas
 * @param {number} smallest
 * @returns {View}
 */
function fitted(canvas, smallest) {
  const drawing = canvas.querySelector("svg");
  const [width, height] = [drawing?.width.baseVal.value ?? 1, drawing?.height.baseVal.value ?? 1];
  const [across, down] = [canvas.clientWidth - 2 * MARGIN, canvas.clientHeight - 2 * MARGIN];
  const scale = Math.max(smallest, Math.min(1, across / width, down / height));
  const [focusX = 0, focusY = 0] = (canvas.dataset["focus"] ?? "").split(" ").map(Number);
  /** @type {(room: number, size: number, focus: number) => number} */
  const offset = (room, size, focus) =>
    MARGIN + (size <= room ? (room - size) / 2 : Math.min(0, Math.max(room - size, room / 2 - focus)));
  return { x: offset(across, width * scale, focusX * scale), y: offset(down, height * scale, focusY * scale), scale };
}

/** @param {HTMLElement} canvas */
function viewOf(canvas) {
  return chosen.get(canvas) ?? fitted(canvas, LEGIBLE);
}

/** @param {HTMLElement} canvas */
function draw(canvas) {
  const { x, y, scale } = viewOf(canvas);
  canvas.querySelector("svg")?.style.setProperty("transform", `translate(${x}px, ${y}px) scale(${scale})`);
}

/**
 * @param {HTMLElement} canvas
 * @param {number} right
 * @param {number} down
 */
function pan(canvas, right, down) {
  const { x, y, scale } = viewOf(canvas);
  chosen.set(canvas, { x: x + right, y: y + down, scale });
  draw(canvas);
}

/**
 * @param {HTMLElement} canvas
 * @param {number} factor
 */
function zoom(canvas, factor, aroundX = canvas.clientWidth / 2, aroundY = canvas.clientHeight / 2) {
  const { x, y, scale } = viewOf(canvas);
  const ratio = Math.min(LARGEST, Math.max(SMALLEST, scale * factor)) / scale;
  chosen.set(canvas, { x: aroundX - (aroundX - x) * ratio, y: aroundY - (aroundY - y) * ratio, scale: scale * ratio });
  draw(canvas);
}

/** @type {Record<string, (canvas: HTMLElement) => void>} */
const commands = {
  "+": (canvas) => zoom(canvas, STEP),
  "=": (canvas) => zoom(canvas, STEP),
  "-": (canvas) => zoom(canvas, 1 / STEP),
  0: (canvas) => {
    chosen.set(canvas, fitted(canvas, SMALLEST));
    draw(canvas);
  },
  ArrowLeft: (canvas) => pan(canvas, 60, 0),
  ArrowRight: (canvas) => pan(canvas, -60, 0),
  ArrowUp: (canvas) => pan(canvas, 0, 60),
  ArrowDown: (canvas) => pan(canvas, 0, -60),
};

/**
 * @this {HTMLElement}
 * @param {WheelEvent} event
 */
function turnWheel(event) {
  event.preventDefault();
  const { left, top } = this.getBoundingClientRect();
  // A pinch on a touchpad arrives as a wheel with the control key.
  if (event.ctrlKey || event.metaKey) zoom(this, STEP ** (-Math.sign(event.deltaY) / 3), event.x - left, event.y - top);
  else pan(this, -event.deltaX, -event.deltaY);
}

onRender(() => {
  resizing.disconnect();
  for (const canvas of all(".canvas")) {
    canvas.addEventListener("wheel", turnWheel, { passive: false });
    resizing.observe(canvas);
    draw(canvas);
  }
});

on("click", ".canvas [data-command]", (button) => {
  const canvas = button.closest(".canvas");
  if (canvas instanceof HTMLElement) commands[button.dataset["command"] ?? ""]?.(canvas);
});

on("keydown", ".canvas", (canvas, event) => {
  const command = event.ctrlKey || event.metaKey || event.altKey ? undefined : commands[event.key];
  if (command) event.preventDefault();
  command?.(canvas);
});

// The keyboard's focus pulls the drawing along.
on("keyup", ".canvas svg a", (link, event) => {
  const canvas = link.closest(".canvas");
  if (event.key !== "Tab" || !(canvas instanceof HTMLElement)) return;
  canvas.scrollTo(0, 0);
  const [room, box] = [canvas.getBoundingClientRect(), link.getBoundingClientRect()];
  /** @type {(before: number, after: number) => number} */
  const shift = (before, after) => Math.max(0, before + MARGIN) || Math.min(0, after - MARGIN);
  pan(canvas, shift(room.left - box.left, room.right - box.right), shift(room.top - box.top, room.bottom - box.bottom));
});

on("pointerdown", ".canvas", (canvas, { x, y, button, pointerId }) => {
  if (button === 0) drags.set(pointerId, { canvas, x, y, hasMoved: false });
});
on("dragstart", ".canvas", (_, event) => event.preventDefault());

addEventListener("pointermove", ({ x, y, pointerId, buttons }) => {
  if (buttons === 0) drags.delete(pointerId);
  const drag = drags.get(pointerId);
  if (!drag || (!drag.hasMoved && Math.hypot(x - drag.x, y - drag.y) < DRAG_PIXELS)) return;
  // With the pointer captured, letting go over a node is no click on it.
  drag.canvas.setPointerCapture(pointerId);
  const other = [...drags.values()].find((finger) => finger !== drag);
  if (other) {
    const { left, top } = drag.canvas.getBoundingClientRect();
    const spread = Math.hypot(x - other.x, y - other.y) / (Math.hypot(drag.x - other.x, drag.y - other.y) || 1);
    zoom(drag.canvas, spread, other.x - left, other.y - top);
  } else pan(drag.canvas, x - drag.x, y - drag.y);
  drags.set(pointerId, { canvas: drag.canvas, x, y, hasMoved: true });
});
addEventListener("pointerup", ({ pointerId }) => drags.delete(pointerId));
addEventListener("pointercancel", ({ pointerId }) => drags.delete(pointerId));
