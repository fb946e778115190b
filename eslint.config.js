import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: [".venv*/", "labextension/dist/", "labextension/lib/"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { files: ["acp_notebook/**/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["tests/**/*.js", "**/*.cjs"], languageOptions: { globals: globals.node } },
];
