/** A token bucket. Its rate and size are given at each use, since a reload may change them. */
export class Rate {
  #used = 0;
  #at = 0;

  /** Whether one more fits now. */
  hasRoom(perSecond: number, burst: number): boolean {
    const now = performance.now();
    this.#used = Math.max(0, Math.min(this.#used, burst) - ((now - this.#at) * perSecond) / 1000);
    this.#at = now;
    return this.#used + 1 <= burst;
  }

  use(): void {
    this.#used++;
  }
}
