// A key presses the control that names it in `data-key`.

import { all } from "./dom.js";

document.addEventListener("keydown", (event) => {
  const isCommand = event.metaKey || event.ctrlKey;
  const key = isCommand && event.key === "k" ? "/" : isCommand || event.altKey ? "" : event.key;
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (!key || (isTyping && !isCommand) || document.querySelector("dialog[open]")) return;
  const control = all("[data-key]").find((element) => element.dataset["key"] === key);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
});
