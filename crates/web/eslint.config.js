import js from "@eslint/js";
import globals from "globals";

const takesMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    files: ["assets/**"],
    languageOptions: { globals: globals.browser },
    // Markup comes only from the server, which escapes it.
    rules: { "no-restricted-properties": ["error", ...takesMarkup.map((property) => ({ property }))] },
  },
  { files: ["browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
