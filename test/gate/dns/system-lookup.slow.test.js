import { describe, expect, test } from "vitest";
import { available } from "../../support/programs.js";
import { runResolverScenario } from "../../support/resolver-scenario.js";

describe.runIf(available("user namespaces", "unshare", ["-Urmn", "ip", "link"]))("the system's resolver", () => {
  test("follows the hosts file, search domains and the root dot, in this process and in the helper", async () => {
    const answers = [["127.0.0.5"], ["127.0.0.4"], "dns-failed", "dns-failed"];
    expect(await runResolverScenario("names")).toEqual({ inTurn: answers, atOnce: answers, healthyQueries: 1 });
  });

  test.each([
    ["guard", "the guard's hung lookups do not stall the guard", ["127.0.0.2"]],
    ["application", "the application's hung lookups do not stall the guard", ["127.0.0.2"]],
    ["bystander", "the guard's hung lookups do not stall the application", ["127.0.0.2"]],
    ["plain", "control: dns.lookup stalls itself", "stalled"],
  ])("%s: %s", async (scenario, _, answer) => {
    expect((await runResolverScenario(scenario)).answer).toEqual(answer);
  });

  test("answers more names at once than its helpers have threads", async () => {
    expect(await runResolverScenario("crowd")).toBe(700);
  });

  test("a hung lookup does not hold up a command's exit", async () => {
    expect(await runResolverScenario("command")).toEqual([0, 1]);
  });
});
