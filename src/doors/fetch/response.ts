import type { Response as UndiciResponse } from "undici";

/**
 * undici's response, as an instance of the global class, which is what callers of `fetch` test for. A real one could
 * not have its `url`, `redirected` or a status such as 999, and would cost a fifth of a request's time to fill.
 */
class FetchedResponse {
  readonly #source: UndiciResponse;
  readonly #redirected: boolean;
  /** A `Request` passes on an abort only while something holds it. */
  readonly #input: unknown;
  #headers: Headers | undefined;

  constructor(source: UndiciResponse, redirected: boolean, input: unknown) {
    this.#source = source;
    this.#redirected = redirected;
    this.#input = input;
  }

  get redirected(): boolean {
    return this.#redirected;
  }

  get headers(): Headers {
    this.#headers ??= new Headers([...this.#source.headers]);
    return this.#headers;
  }

  clone(): FetchedResponse {
    return new FetchedResponse(this.#source.clone(), this.#redirected, this.#input);
  }

  async formData(): Promise<FormData> {
    return new Response(await this.#source.arrayBuffer(), { headers: this.headers }).formData();
  }

  /** Passes every other member on to the source. It runs late, because touching `Response` loads Node's own fetch. */
  static adopt(sourcePrototype: object): void {
    const { prototype } = FetchedResponse;
    for (const [name, { get, value }] of Object.entries(Object.getOwnPropertyDescriptors(sourcePrototype))) {
      if (Object.hasOwn(prototype, name)) continue;
      const forward = function (this: FetchedResponse): unknown {
        return (get ?? value).call(this.#source);
      };
      Object.defineProperty(prototype, name, get ? { get: forward } : { value: forward, writable: true });
    }
    Object.setPrototypeOf(Object.assign(prototype, { constructor: Response }), Response.prototype);
  }
}

let isAdopted = false;

export function toGlobalResponse(source: UndiciResponse, redirected: boolean, input: unknown): Response {
  if (!isAdopted) FetchedResponse.adopt(Object.getPrototypeOf(source));
  isAdopted = true;
  return new FetchedResponse(source, redirected, input) as unknown as Response;
}
