import { defineConfig } from "vitest/config";

const SLOW = "test/**/*.slow.test.js";

export default defineConfig({
  test: {
    globalSetup: ["test/setup/certificates.js"],
    projects: [
      { name: "quick", include: ["test/**/*.test.js"], exclude: [SLOW] },
      { name: "slow", include: [SLOW] },
    ].map((tier) => ({
      test: {
        ...tier,
        setupFiles: ["test/setup/each-file.js"],
        pool: "forks",
        // The default leaves one core idle, which is half of a small machine.
        maxWorkers: "100%",
        testTimeout: 60_000 * Number(process.env.FUZZ_SCALE ?? 1),
        hookTimeout: 90_000,
      },
    })),
  },
});
