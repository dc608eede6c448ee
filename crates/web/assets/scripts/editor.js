// Numbers the lines of a text, marks those that the server finds fault with, and leads from a fault to its line.

import { all, on, onRender } from "./dom.js";

/** @param {HTMLElement} form */
function number(form) {
  const [text, [numbers]] = [form.querySelector("textarea"), all(".numbers", form)];
  if (!text || !numbers) return;
  const faulty = new Set(all("[data-selects]", form).map((fault) => Number(fault.dataset["selects"])));
  const count = text.value.split("\n").length;
  while (numbers.childElementCount > count) numbers.lastElementChild?.remove();
  for (let line = 1; line <= count; line++) {
    const label = numbers.children[line - 1] ?? numbers.appendChild(document.createElement("span"));
    label.textContent ||= String(line);
    label.classList.toggle("bad", faulty.has(line));
  }
}

onRender(() => all("#editor").forEach(number));
on("input", "#editor", number);

on("click", "#editor [data-selects]", (fault) => {
  const text = fault.closest("form")?.querySelector("textarea");
  if (!text) return;
  const [before, lines] = [Number(fault.dataset["selects"]) - 1, text.value.split("\n")];
  const start = lines.slice(0, before).reduce((sum, line) => sum + line.length + 1, 0);
  text.focus({ preventScroll: true });
  text.setSelectionRange(start, start + (lines[before]?.length ?? 0));
  all("#editor .numbers > *")[before]?.scrollIntoView({ block: "center" });
});
