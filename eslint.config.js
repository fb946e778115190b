import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv*/"] },
  js.configs.recommended,
  { files: ["acp_notebook/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**/*.js"], languageOptions: { globals: globals.node } },
];
