#!/usr/bin/env node
import { EXIT } from "./output/exit.js";
import { reportError } from "./output/report-error.js";
import { runProgram } from "./program.js";

// The reader has gone, as after `| head`. Work is left undone, so the status must not say "allowed".
process.stdout.on("error", () => process.exit(EXIT.failed));

process.exitCode = await runProgram(process.argv.slice(2)).catch(reportError);
