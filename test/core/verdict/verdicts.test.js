import { expect, test } from "vitest";
import { ConfigError, checkUrl, createGuard, isAlwaysBlockedUrl, isSafeUrl } from "../../../src/index.js";
import { answering, readCases } from "../../support/cases.js";

const cases = readCases("verdicts");

test.each(cases.filter(({ invalid }) => !invalid))("$why: $url", async ({ url, dns, check, floor, ...rest }) => {
  const options = { ...rest.options, resolver: answering(dns) };
  const verdict = await checkUrl(url, options);
  expect(verdict.ok ? "ok" : verdict.code).toBe(check);
  expect(await isSafeUrl(url, options)).toBe(check === "ok");
  expect(await isAlwaysBlockedUrl(url, options)).toBe(floor);
  if (rest.canonical) expect(verdict.url).toBe(rest.canonical);

  const early = createGuard(options).precheck(url);
  if (early || options.resolver.asked.length === 0) expect(early).toEqual(verdict.ok ? undefined : verdict);
});

test.each(cases.filter(({ invalid }) => invalid))("ConfigError: $why", ({ options }) => {
  expect(() => createGuard(options)).toThrow(ConfigError);
});
