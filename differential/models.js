// Holds the readings that `samehost explain` shows to those of the real parsers.
import { CLIENTS, isModelled } from "../dist/tools/explain/clients.js";
import { sameEndpoint } from "../scripts/oracle.js";

/** The blocks that Unicode sets aside for right-to-left scripts. */
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u;

const agree = (a, b) => (a && b ? sameEndpoint(a, b) : a === b);

const model = (client, parser) => ({
  failure: `explain's ${client} row is not what ${parser} reads`,
  applies: ({ url }) => isModelled(url),
  holds: ({ url, untrimmed }) => agree(CLIENTS[client](url), untrimmed[parser]),
  detail: ({ url }) => `\n    explain: ${JSON.stringify(CLIENTS[client](url)) ?? "nothing"}`,
});

export const MODEL_PROPERTIES = [
  model("browser", "node-url"),
  {
    ...model("browser", "chromium"),
    // Each takes some hosts that the other refuses, and their Unicode versions differ on ẞ.
    applies: ({ url, untrimmed }) =>
      isModelled(url) && untrimmed.chromium && untrimmed["node-url"] && !/ẞ|%e1%ba%9e/i.test(url),
  },
  model("python", "urlsplit"),
  {
    ...model("java", "java-url"),
    // The model leaves out Java's refusal of some right-to-left labels.
    applies: ({ url, untrimmed }) =>
      isModelled(url) && (untrimmed["java-url"] || !RIGHT_TO_LEFT.test(url.normalize("NFKC"))),
  },
];
