export interface CacheLimits<T> {
  readonly entries: number;
  readonly totalSize: number;
  readonly sizeOf: (value: T) => number;
  readonly lifeMs: number;
}

interface Entry<T> {
  readonly value: T;
  readonly size: number;
  readonly expires: number;
}

interface Load<T> {
  readonly result: Promise<T>;
  readonly controller: AbortController;
  callers: number;
}

/** Keeps what was used last, within limits. Callers that ask for a key at the same time share one load. */
export class Cache<T> {
  readonly #limits: CacheLimits<T>;
  /** Least recently used first. */
  readonly #entries = new Map<string, Entry<T>>();
  readonly #loads = new Map<string, Load<T>>();

  constructor(limits: CacheLimits<T>) {
    this.#limits = limits;
  }

  /** Nothing is given for a key that is being loaded again, as that would be the older copy. */
  get(key: string): T | undefined {
    const entry = this.#entries.get(key);
    if (!entry || this.#loads.has(key)) return undefined;
    this.#entries.delete(key);
    if (entry.expires <= Date.now()) return undefined;
    this.#entries.set(key, entry);
    return entry.value;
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
      this.#keep(key, value);
      return value;
    });
    const load = { result, controller, callers: 0 };
    this.#loads.set(key, load);
    return load;
  }

  /** The newest entry stays whatever its size, or a long page would be fetched again for each chunk. */
  #keep(key: string, value: T): void {
    const { entries, totalSize, sizeOf, lifeMs } = this.#limits;
    this.#entries.delete(key);
    this.#entries.set(key, { value, size: sizeOf(value), expires: Date.now() + lifeMs });
    let total = [...this.#entries.values()].reduce((sum, { size }) => sum + size, 0);
    for (const [oldest, { size }] of this.#entries) {
      if (oldest === key || (this.#entries.size <= entries && total <= totalSize)) break;
      this.#entries.delete(oldest);
      total -= size;
    }
  }
}
