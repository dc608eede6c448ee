// Streams a log into its view, and searches what has come.

import { all, debouncer, on, onRender } from "./dom.js";

const [MAX_LINES, MAX_HIGHLIGHTS, RETRY_MILLISECONDS] = [10_000, 2000, 3000];

/** @type {Map<HTMLElement, EventSource>} */
const streams = new Map();
const afterTyping = debouncer(120);

/** @param {HTMLElement} log */
function follow(log) {
  const [[lines], [state]] = [all(".lines", log), all("[data-state]", log)];
  if (!lines || !state) return;
  const stream = new EventSource(log.dataset["stream"] ?? "");
  streams.set(log, stream);
  stream.onopen = () => {
    lines.replaceChildren();
    state.textContent = "Following";
  };
  stream.onmessage = (event) => {
    const wasAtEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 40;
    lines.append(...new DOMParser().parseFromString(event.data, "text/html").body.children);
    for (let excess = lines.childElementCount - MAX_LINES; excess > 0; excess--) lines.firstElementChild?.remove();
    if (wantedIn(log)) search(log);
    if (wasAtEnd) lines.scrollTop = lines.scrollHeight;
  };
  stream.addEventListener("end", () => {
    stream.close();
    state.textContent = lines.childElementCount ? "Ended" : "Nothing was printed";
  });
  stream.onerror = () => {
    stream.close();
    state.textContent = "Disconnected; trying again";
    setTimeout(() => streams.get(log) === stream && follow(log), RETRY_MILLISECONDS);
  };
}

/** @param {HTMLElement} log */
function wantedIn(log) {
  return log.querySelector("input")?.value.toLowerCase() ?? "";
}

/**
 * Hides the lines without the wanted text, and marks it in the others.
 * @param {HTMLElement} log
 */
function search(log) {
  const [wanted, found] = [wantedIn(log), new Highlight()];
  let count = 0;
  for (const line of all(".lines > div", log)) {
    const matches = line.textContent.toLowerCase().includes(wanted);
    line.hidden = !matches;
    if (wanted && matches && count++ < MAX_HIGHLIGHTS) mark(line, wanted, found);
  }
  CSS.highlights.set("found", found);
  const [counter] = all("[data-count]", log);
  if (counter) counter.textContent = wanted && `${count} matching ${count === 1 ? "line" : "lines"}`;
}

/**
 * @param {HTMLElement} line
 * @param {string} wanted
 * @param {Highlight} found
 */
function mark(line, wanted, found) {
  const texts = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    const text = node.nodeValue?.toLowerCase() ?? "";
    for (let at = text.indexOf(wanted); at >= 0; at = text.indexOf(wanted, at + wanted.length)) {
      found.add(new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset: at + wanted.length }));
    }
  }
}

/** A hidden tab lets go of a log that goes on, since a browser has few connections to spare. */
function followThoseInSight() {
  for (const [log, stream] of streams) {
    if (log.isConnected && !(document.hidden && stream.readyState !== EventSource.CLOSED)) continue;
    stream.close();
    streams.delete(log);
  }
  for (const log of all(".log")) if (!streams.has(log) && !document.hidden) follow(log);
}

onRender(followThoseInSight);
document.addEventListener("visibilitychange", followThoseInSight);

on("input", ".log", (log) => afterTyping(() => search(log)));
