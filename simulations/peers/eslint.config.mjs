import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { ignores: ["crates/daemon/dashboard/**"], languageOptions: { globals: globals.node } },
  { files: ["crates/daemon/dashboard/**/*.js"], languageOptions: { globals: globals.browser } },
];
