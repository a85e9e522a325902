import { describe } from "vitest";
import { keepsTheContract } from "./contract.js";
import { DOORS } from "./doors.js";

describe.each(DOORS)("$name", keepsTheContract);
