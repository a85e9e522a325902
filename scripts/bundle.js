// Joins the hook and samehost/register into a few CommonJS files each. Loading their modules one by one would double
// the time that Node takes to start.
import { readFileSync } from "node:fs";
import { build } from "rolldown";

const TOKENIZER = "hook.js-tokens.cjs";

// The package is an ES module, and requiring it would start the loader that the bundle is there to avoid.
await build({
  input: "node_modules/js-tokens/index.js",
  output: {
    file: `dist/cli/${TOKENIZER}`,
    format: "cjs",
    exports: "named",
    postBanner: `/* js-tokens\n\n${readFileSync("node_modules/js-tokens/LICENSE", "utf8")}*/`,
    postFooter: "module.exports = exports.default;",
  },
});

for (const name of ["preload", "load-policy"]) {
  await build({
    input: `dist/doors/socket/${name}.js`,
    platform: "node",
    output: {
      dir: "dist/doors/socket",
      format: "cjs",
      entryFileNames: `${name}.bundle.cjs`,
      chunkFileNames: `${name}.[name].cjs`,
    },
  });
}

await build({
  input: "dist/cli/commands/hook/hook.js",
  platform: "node",
  plugins: [{ name: "tokenizer", transform: (code) => code.replace('("js-tokens")', `("./${TOKENIZER}")`) }],
  output: {
    dir: "dist/cli",
    format: "cjs",
    entryFileNames: "hook.bundle.cjs",
    // What the code imports only on need, such as the scanner and the system's resolver, stays in a file of its own.
    chunkFileNames: "hook.[name].cjs",
  },
});
