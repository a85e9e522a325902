// Has real URL parsers read generated spellings, and holds the checks to what they read. See docs/figures.md.
import { Option } from "commander";
import { compare } from "./compare.js";
import { GUARDS } from "./guards.js";
import { enterNamespace } from "./namespace.js";
import { createCommand, wholeNumber } from "./options.js";

enterNamespace();

const { count, seed, guard } = createCommand("differential")
  .option("--count <n>", "how many different spellings to generate", wholeNumber(1), 20_000)
  .option("--seed <n>", "the generator's seed", wholeNumber(0), 1)
  .addOption(new Option("--guard <name>", "the guard to test").choices(Object.keys(GUARDS)).default("samehost"))
  .parse()
  .opts();

process.exitCode = (await compare(GUARDS[guard], seed, count)) ? 0 : 1;
