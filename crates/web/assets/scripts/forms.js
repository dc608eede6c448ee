// A form that reads becomes an address. One that writes is sent as JSON, which no other site's form can send.

import { all, announce, debouncer, on } from "./dom.js";
import { visit } from "./navigation.js";

const afterTyping = debouncer(180);

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 * @returns {string[][]}
 */
function fieldsOf(form, submitter = null) {
  return [...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]);
}

/** @param {HTMLFormElement} form */
function addressOf(form) {
  const address = new URL(form.getAttribute("action") ?? "", location.href);
  address.search = String(new URLSearchParams(fieldsOf(form).filter(([, value]) => value)));
  return address.href;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 */
async function send(form, submitter) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  try {
    const reply = await fetch(submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(fieldsOf(form, submitter)),
    });
    /** @type {{ location?: string | null, message?: string, html?: string | null }} */
    const outcome = await reply.json();
    if (outcome.html) return showProblem(form, outcome.html);
    if (outcome.message) announce(outcome.message);
    if (reply.ok || reply.status === 401) await visit(outcome.location ?? location.href);
  } catch {
    announce("The server did not answer. Look whether the change was made before you try again.");
  } finally {
    form.ariaBusy = null;
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {string} html rendered and escaped by the server
 */
function showProblem(form, html) {
  const content = new DOMParser().parseFromString(html, "text/html").body;
  const [place] = all("[data-problem]", form);
  if (!place) return announce(content.textContent);
  place.replaceChildren(...content.childNodes);
  document.dispatchEvent(new Event("render"));
  form.querySelector(".numbers .bad")?.scrollIntoView({ block: "center" });
  place.scrollIntoView({ block: "nearest" });
}

on("submit", "form:not([data-leaves])", (form, event) => {
  if (!(form instanceof HTMLFormElement)) return;
  event.preventDefault();
  void (form.getAttribute("method") === "post" ? send(form, event.submitter) : visit(addressOf(form)));
});

on("input", "form.filters", (form) => {
  if (form instanceof HTMLFormElement) afterTyping(() => void (form.isConnected && visit(addressOf(form), "replace")));
});

on("click", "[data-opens]", (button) => {
  const dialog = document.getElementById(button.dataset["opens"] ?? "");
  if (!(dialog instanceof HTMLDialogElement)) return;
  for (const place of all("[data-problem]", dialog)) place.replaceChildren();
  dialog.showModal();
});

on("click", "[data-closes]", (button) => button.closest("dialog")?.close());
