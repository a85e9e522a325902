/** A long job that pauses now and then, so that a server can go on serving between its steps. */
export type Work<Result> = Generator<void, Result, void>;

/** Does the job without a pause. */
export function atOnce<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}
