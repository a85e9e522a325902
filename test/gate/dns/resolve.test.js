import { expect, test } from "vitest";
import { createGuard } from "../../../src/index.js";
import { answering } from "../../support/cases.js";

test("concurrent lookups of a name are shared, and later ones are fresh", async () => {
  const resolver = answering();
  const guard = createGuard({ resolver });
  await Promise.all(
    ["a.example", "a.example:81", "b.example", "A.example"].map((host) => guard.check(`http://${host}`)),
  );
  await guard.check("http://a.example");
  expect(resolver.asked).toEqual(["a.example", "b.example", "a.example"]);
});
