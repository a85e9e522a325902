// Slows down the guessing of passwords. Guesses are counted for each source and client name, so that one team's
// mistakes do not lock out the others behind the same load balancer.
import { LRUCache } from "lru-cache";
import { unwrap } from "../../../core/address/wrapped.js";
import { readAddress } from "../../../core/verdict/answer.js";
import { type Access, type Client, type Credentials, identify, readLogin } from "./access.js";
import { Rate } from "./rate.js";

const FREE_GUESSES = 10;
const GUESSES_A_SECOND = 1;
const MAX_GUESSERS = 10_000;

interface Guesser {
  readonly rate: Rate;
  /** The digests of its last wrong passwords. A program that repeats an old password is not guessing. */
  readonly wrong: string[];
}

/** One machine usually has a whole IPv6 /64 to pick its address from. */
function networkOf(source: string | undefined): string {
  const ip = unwrap(readAddress(source)?.ip ?? 0);
  return typeof ip === "bigint" ? `${ip >> 64n}/64` : String(ip);
}

export class Guesses {
  readonly #guessers = new LRUCache<string, Guesser>({ maxSize: MAX_GUESSERS, sizeCalculation: () => 1 });

  /** Like `identify`. Past the limit, a right password and a wrong one get the same answer. */
  identify(access: Access, credentials: Credentials, source: string | undefined): Client | "too-many" | undefined {
    const client = identify(access, credentials);
    if (!access.clients || credentials.header === undefined || (client && this.#guessers.size === 0)) return client;
    const login = readLogin(credentials.header);
    if (!login) return undefined;
    // Names that do not exist count as one, or they could push the real ones out of the cache.
    const key = `${networkOf(source)} ${access.clients.has(login.name) ? login.name : ""}`;
    const guesser = this.#guessers.get(key) ?? { rate: new Rate(), wrong: [] };
    const guess = login.digest.toString("base64");
    // A reload may have made it right, which is no news to whoever sent it before.
    if (guesser.wrong.includes(guess)) return client;
    if (!guesser.rate.hasRoom(GUESSES_A_SECOND, FREE_GUESSES)) return "too-many";
    if (client) return client;
    guesser.rate.use();
    if (guesser.wrong.push(guess) > FREE_GUESSES) guesser.wrong.shift();
    this.#guessers.set(key, guesser);
    return undefined;
  }
}
