// The choice is a cookie, so that the server renders the next page in it with no flash of the other.

import { on } from "./dom.js";

on("click", "[data-switches-theme]", () => {
  const { dataset } = document.documentElement;
  const current = dataset["theme"] ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  dataset["theme"] = current === "dark" ? "light" : "dark";
  document.cookie = `tiphys.theme=${dataset["theme"]}; path=/; max-age=31536000; samesite=lax`;
});
