import type { Resolver } from "../../core/policy/options.js";
import type { Host } from "../../core/url/host.js";
import { type Answer, fixedAnswer, readAnswer } from "../../core/verdict/answer.js";

export interface ResolveSettings {
  readonly resolver: Resolver | undefined;
  readonly timeoutMs: number;
  /** Answers that stand in for DNS, and are judged like any other. */
  readonly fixedAnswers?: ReadonlyMap<string, readonly string[]>;
  /** A hung lookup in this process would hold up its exit, which a command that runs once cannot afford. */
  readonly exitsPromptly?: boolean;
}

/** For a door that serves many parties for a long time. It concerns the system's resolver only. */
export interface LookupOptions {
  /** Who is asking. No one asker can take all the threads that lookups run on. */
  readonly asker?: string;
  /** Accept an answer that is up to a second old. It is judged like a new one. */
  readonly mayReuse?: boolean;
}

/** Never rejects, and never takes longer than the deadline. */
export type Resolve = (host: Host, options?: LookupOptions) => Promise<Answer>;

export function createResolve({ resolver, timeoutMs, fixedAnswers, exitsPromptly = false }: ResolveSettings): Resolve {
  const underWay = new Map<string, Promise<Answer>>();

  async function ask(host: string, query: string): Promise<unknown> {
    const fixed = fixedAnswers?.get(host);
    if (fixed) return fixed;
    if (resolver) return resolver(host);
    const { systemLookup } = await import("./system-lookup.js");
    return systemLookup(query, timeoutMs, exitsPromptly);
  }

  function askWithDeadline(host: string, query: string): Promise<Answer> {
    return new Promise((settle) => {
      const deadline = setTimeout(settle, timeoutMs, { addresses: [], failure: "dns-timeout" });
      void ask(host, query)
        .then(readAnswer)
        .catch(() => readAnswer([]))
        .then((answer) => {
          clearTimeout(deadline);
          settle(answer);
        });
    });
  }

  return async (host) => {
    const query = host.rooted ? `${host.host}.` : host.host;
    const known = fixedAnswer(host) ?? underWay.get(query);
    if (known) return known;
    const answer = askWithDeadline(host.host, query).finally(() => underWay.delete(query));
    underWay.set(query, answer);
    return answer;
  };
}
