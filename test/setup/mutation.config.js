// A mutant is a broken guard, so it meets only tests that open no socket.
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/core/**/*.test.js", "test/differential/{findings,scripts}.test.js"],
    // Instrumented code takes minutes over these.
    testNamePattern: /^(?!.*100 MB)/,
    setupFiles: ["test/setup/each-file.js"],
    env: { FUZZ_SCALE: "0.05" },
    testTimeout: 60_000,
  },
});
