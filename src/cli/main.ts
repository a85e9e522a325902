#!/usr/bin/env node
import { EXIT } from "./output/exit.js";
import { reportError } from "./output/report-error.js";
import { runProgram } from "./program.js";

// The reader has gone, as after `| head`. Work is left undone, so the status must not say "allowed".
process.stdout.on("error", () => process.exit(EXIT.failed));

// Node exits by itself if a command waits for what can never come. That must not say "allowed" either.
process.exitCode = EXIT.failed;
void runProgram(process.argv.slice(2))
  .catch(reportError)
  .then((status) => (process.exitCode = status));
