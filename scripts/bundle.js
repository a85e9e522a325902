// Joins each program, and samehost/register, into a few CommonJS files. Loading their modules one by one would double
// the time that Node takes to start.
import { readFileSync } from "node:fs";
import { basename, dirname, isAbsolute, relative, sep } from "node:path";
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

/** Writes NAME.bundle.cjs. What the code imports only on need, such as a command or the scanner, gets a file of its own. */
function bundle(input, dir = dirname(input), transform = (code) => code) {
  const name = basename(input, ".js");
  return build({
    input,
    platform: "node",
    external: (id, importer) => importer !== undefined && !id.startsWith(".") && !isAbsolute(id),
    plugins: [{ name, transform }],
    output: { dir, format: "cjs", entryFileNames: `${name}.bundle.cjs`, chunkFileNames: `${name}.[name].cjs` },
  });
}

await bundle("dist/doors/socket/preload.js");
await bundle("dist/doors/socket/load-policy.js");
await bundle("dist/doors/run/sandbox/keeper-program.js");

// Modules find workers and package.json from where they lie, so each keeps its own URL.
await bundle("dist/cli/main.js", "dist/cli", (code, path) => {
  const place = relative("dist/cli", path).replaceAll(sep, "/");
  return code.replaceAll("import.meta.url", `new URL("${place}", import.meta.url).href`);
});

await bundle("dist/cli/commands/hook/hook.js", "dist/cli", (code) =>
  code.replace('("js-tokens")', `("./${TOKENIZER}")`),
);
