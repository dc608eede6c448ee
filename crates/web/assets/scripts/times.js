// Keeps ages and running durations moving between renderings, and gives exact times in the reader's zone.

import { all, on, onRender } from "./dom.js";

/**
 * As the server writes a duration.
 * @param {number} milliseconds
 */
function span(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  /** @type {(count: number) => string} */
  const padded = (count) => String(count % 60).padStart(2, "0");
  if (seconds < 60) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m${padded(seconds)}s`;
  return hours < 24 ? `${hours}h${padded(minutes)}m` : `${Math.floor(hours / 24)}d${hours % 24}h`;
}

function tick() {
  for (const element of all("[data-since]")) {
    const elapsed = Date.now() - Date.parse(element.dataset["since"] ?? "");
    const rough = span(Math.abs(elapsed)).replace(/(?<=\D).*/, "");
    const text = element.localName === "time" ? (elapsed < -1000 ? `in ${rough}` : `${rough} ago`) : span(elapsed);
    if (element.textContent !== text) element.textContent = text;
  }
}

on("pointerover", "time[data-since]", (time) => {
  time.title = new Date(time.dataset["since"] ?? "").toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
});
onRender(tick);
setInterval(tick, 1000);
