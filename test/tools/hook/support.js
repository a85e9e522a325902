import { samehost } from "../../support/cli.js";

export const METADATA = "http://169.254.169.254/latest/meta-data/";

/** Every name in these tests has a fixed answer, so the hook asks no resolver. It never connects. */
const ANSWERS = ["public.example=93.184.215.14", "intranet.example=10.0.0.5", "rebound.example=169.254.169.254"];
export const RESOLVE = ["--resolve", ANSWERS.join(",")];

export const hook = (event, flags = [], options = {}) =>
  samehost(["hook", ...RESOLVE, ...flags], { input: JSON.stringify(event), ...options });

export const PASS = { status: 0, signal: null, stdout: "", stderr: "" };
