// The one search box.

import { all, debouncer, on } from "./dom.js";

const afterTyping = debouncer(100);

/** @param {HTMLInputElement} box */
async function find(box) {
  const text = box.value;
  const address = `${box.form?.getAttribute("action")}?${new URLSearchParams({ q: text })}`;
  const html = await fetch(address).then((reply) => reply.text(), () => "");
  if (text !== box.value) return;
  const hits = new DOMParser().parseFromString(html, "text/html").getElementById("hits");
  document.getElementById("found")?.replaceChildren(...(hits?.childNodes ?? ["The server did not answer."]));
}

on("input", "#finder input", (box) => {
  if (box instanceof HTMLInputElement) afterTyping(() => void find(box));
});

on("keydown", "#finder", (finder, event) => {
  const stops = all("input, a", finder);
  const at = stops.findIndex((stop) => stop === document.activeElement);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  stops[at + step]?.focus();
});
