/** Gives a place back. */
export type Release = () => void;

type Asker = string | undefined;

/**
 * A fixed number of places, shared so that no asker can take them all: one gets another only while it holds fewer than
 * are free. The first can take half, the next a quarter, and so on. An asker with no name has no such limit.
 */
export class Places {
  #free: number;
  readonly #held = new Map<Asker, number>();
  readonly #queues = new Map<Asker, Set<(release: Release) => void>>();
  #isGranting = false;

  constructor(count: number) {
    this.#free = count;
  }

  /** Calls `onGranted` now or when there is room. The function that it gives leaves the queue. */
  request(asker: Asker, onGranted: (release: Release) => void): () => void {
    const queue = this.#queues.get(asker) ?? new Set();
    this.#queues.set(asker, queue.add(onGranted));
    this.#grant();
    return () => void queue.delete(onGranted);
  }

  #hasRoomFor(asker: Asker): boolean {
    return this.#free > (asker === undefined ? 0 : (this.#held.get(asker) ?? 0));
  }

  #count(asker: Asker, change: 1 | -1): void {
    const held = (this.#held.get(asker) ?? 0) + change;
    if (held > 0) this.#held.set(asker, held);
    else this.#held.delete(asker);
    this.#free -= change;
  }

  #grant(): void {
    // A place may be given back at once, and a long queue of those must not become a deep recursion.
    if (this.#isGranting) return;
    this.#isGranting = true;
    for (const [asker, queue] of this.#queues) {
      for (const onGranted of queue) {
        if (!this.#hasRoomFor(asker)) break;
        queue.delete(onGranted);
        this.#count(asker, 1);
        onGranted(() => {
          this.#count(asker, -1);
          this.#grant();
        });
      }
      if (queue.size === 0) this.#queues.delete(asker);
    }
    this.#isGranting = false;
  }
}
