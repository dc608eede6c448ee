// Follows links without reloading, and shows each new rendering that the server sends for the current address.

import { all, announce, on } from "./dom.js";
import { morph } from "./morph.js";

const RETRY_MILLISECONDS = 2000;

/** @type {AbortController | undefined} */
let loading;
/** @type {EventSource | undefined} */
let stream;
let retry = 0;
let [shownPath, shownQuery] = [location.pathname, location.search];

/**
 * @param {string} address
 * @param {"push" | "replace"} entry what becomes of the current entry of the history
 */
export async function visit(address, entry = "push") {
  loading?.abort();
  const mine = (loading = new AbortController());
  document.documentElement.toggleAttribute("data-loading", true);
  try {
    const reply = await fetch(address, { signal: mine.signal, headers: { accept: "text/html" } });
    // Anything but a page of this version of the server, such as an artifact, is left to the browser and its sandbox.
    if (reply.headers.get("tiphys-assets") !== document.body.dataset["assets"]) return location.assign(address);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    history[entry === "push" && reply.url !== location.href ? "pushState" : "replaceState"](null, "", reply.url);
    show(page);
  } catch {
    if (!mine.signal.aborted) announce("The server did not answer. Check the connection, then try again.");
  } finally {
    if (loading === mine) document.documentElement.removeAttribute("data-loading");
  }
}

/** @param {Document} page */
function show(page) {
  const isElsewhere = location.pathname !== shownPath;
  [shownPath, shownQuery] = [location.pathname, location.search];
  document.title = page.title;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (isElsewhere) document.querySelector("main")?.remove();
  morph(document.body, page.body, true);
  if (isElsewhere) (all("main [autofocus]:not(dialog *)")[0] ?? all("main")[0])?.focus();
  arrive();
}

export function arrive() {
  document.dispatchEvent(new Event("render"));
  listen();
}

/** A hidden tab lets go of its stream, since a browser has few connections to spare. */
function listen() {
  stream?.close();
  clearTimeout(retry);
  if (document.hidden || !document.querySelector("main[data-live]")) return showConnected(true);
  stream = new EventSource(location.href);
  stream.onopen = () => showConnected(true);
  stream.onmessage = (event) => {
    const fresh = new DOMParser().parseFromString(event.data, "text/html").querySelector("main");
    const old = document.querySelector("main");
    if (old && fresh) morph(old, fresh, false);
    document.dispatchEvent(new Event("render"));
  };
  stream.onerror = () => {
    // A refusal closes the stream for good. Loading the page then shows why, or asks for a login.
    const wasRefused = stream?.readyState === EventSource.CLOSED;
    stream?.close();
    showConnected(false);
    retry = setTimeout(wasRefused ? reloadIfAnswered : listen, RETRY_MILLISECONDS);
  };
}

async function reloadIfAnswered() {
  const reply = await fetch(location.href, { method: "HEAD" }).catch(() => undefined);
  if (reply && reply.status < 500) await visit(location.href, "replace");
  else listen();
}

/** @param {boolean} isConnected */
function showConnected(isConnected) {
  document.getElementById("disconnected")?.toggleAttribute("hidden", isConnected);
}

on("click", "a[href]:not([download], [target], [data-leaves])", (link, event) => {
  const address = new URL(link.getAttribute("href") ?? "", location.href);
  const isModified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (event.defaultPrevented || isModified || address.origin !== location.origin || address.hash) return;
  event.preventDefault();
  void visit(address.href);
});

addEventListener("popstate", () => {
  if (location.pathname !== shownPath || location.search !== shownQuery) void visit(location.href, "replace");
});
document.addEventListener("visibilitychange", listen);
