// Writes config.schema.json from the table of settings.
import { writeFileSync } from "node:fs";
import { CONFIG_SCHEMA } from "../dist/config/schema.js";

writeFileSync("config.schema.json", `${JSON.stringify(CONFIG_SCHEMA, null, 2)}\n`);
