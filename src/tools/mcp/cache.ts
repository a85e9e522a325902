import { LRUCache } from "lru-cache";

export interface CacheLimits<T> {
  readonly entries: number;
  readonly totalSize: number;
  readonly sizeOf: (value: T) => number;
  readonly lifeMs: number;
}

interface Load<T> {
  readonly result: Promise<T>;
  readonly controller: AbortController;
  callers: number;
}

/**
 * An LRU cache whose callers share a load. lru-cache's own `fetch` would abort the load for all of them as soon as the
 * first one gave up.
 */
export class Cache<T extends object | string> {
  readonly #entries: LRUCache<string, T>;
  readonly #loads = new Map<string, Load<T>>();

  constructor({ entries, totalSize, sizeOf, lifeMs }: CacheLimits<T>) {
    // An oversized entry is kept too, alone, or a long page would be fetched again for each chunk.
    const sizeCalculation = (value: T): number => Math.min(sizeOf(value) || 1, totalSize);
    this.#entries = new LRUCache({ max: entries, maxSize: totalSize, sizeCalculation, ttl: lifeMs });
  }

  /** Nothing is given for a key that is being loaded again, as that would be the older copy. */
  get(key: string): T | undefined {
    return this.#loads.has(key) ? undefined : this.#entries.get(key);
  }

  /** Loads a key afresh and keeps the result. The load is aborted when the last of its callers is. */
  load(key: string, signal: AbortSignal, produce: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (signal.aborted) return Promise.reject(signal.reason);
    const load = this.#loads.get(key) ?? this.#start(key, produce);
    load.callers++;
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        signal.removeEventListener("abort", abort);
        if (--load.callers > 0) return;
        this.#loads.delete(key);
        load.controller.abort();
      };
      const abort = (): void => {
        leave();
        reject(signal.reason);
      };
      signal.addEventListener("abort", abort);
      load.result.finally(() => signal.aborted || leave()).then(resolve, reject);
    });
  }

  #start(key: string, produce: (signal: AbortSignal) => Promise<T>): Load<T> {
    const controller = new AbortController();
    const result = produce(controller.signal).then((value) => {
      this.#entries.set(key, value);
      return value;
    });
    const load = { result, controller, callers: 0 };
    this.#loads.set(key, load);
    return load;
  }
}
