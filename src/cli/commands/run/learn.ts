// --learn: the hosts that a command used, merged into a list file.
import { randomUUID } from "node:crypto";
import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { MAX_LIST_MIB, wordsOf } from "../../../config/list-file.js";
import { readTextFile } from "../../../config/text-file.js";
import type { Decision } from "../../../core/policy/options.js";
import { exactRule } from "../../../core/rules/rule.js";
import { bracketed } from "../../../core/url/host.js";
import { UsageError } from "../../../support/usage-error.js";

export const MAX_LEARNT_HOSTS = 10_000;
const MAX_PORTS_PER_HOST = 100;
const MAX_REFUSALS = 1000;

const REFUSED_LINE = /^# refused \([a-z-]+\): \S+$/;
const isOneRule = (line: string): boolean => /^[^\s#,]+$/.test(line);

const placeOf = (host: string, port: number | undefined): string => `${bracketed(host)}${port ? `:${port}` : ""}`;

export class LearntHosts {
  /** Set if the command used more hosts than are kept. */
  isIncomplete = false;
  readonly #used = new Map<string, Set<number | undefined>>();
  readonly #refusals = new Set<string>();
  readonly #partlyUnlisted = new Set<string>();

  use(host: string, port: number | undefined): void {
    if (!this.#used.has(host) && this.#used.size >= MAX_LEARNT_HOSTS) this.isIncomplete = true;
    else {
      const ports = this.#used.get(host) ?? new Set();
      this.#used.set(host, ports.size < MAX_PORTS_PER_HOST ? ports.add(port) : ports);
    }
  }

  note({ outcome, code, host, port }: Decision): void {
    if (host === undefined) return;
    if (outcome === "refused") this.#refuse(host, port, code);
    else this.use(host, port);
  }

  #refuse(host: string, port: number | undefined, code: Decision["code"]): void {
    if (this.#refusals.size < MAX_REFUSALS) this.#refusals.add(`# refused (${code}): ${placeOf(host, port)}`);
    if (code === "not-listed" && (this.#used.has(host) || this.#partlyUnlisted.size < MAX_LEARNT_HOSTS))
      this.#partlyUnlisted.add(host);
  }

  /**
   * Adds to the text of a list file. The plain rules and refusals at its end are sorted in with the new ones. All before
   * them stays as it is, so that each comment keeps its place.
   */
  mergedInto(text: string): string {
    const lines = text.split(/\r\n|\r|\n/);
    while (lines.at(-1)?.trim() === "") lines.pop();
    const tail = lines.splice(lines.findLastIndex((line) => !isOneRule(line) && !REFUSED_LINE.test(line)) + 1);
    const written = new Set(lines.flatMap((line) => [line, ...wordsOf(line)]));
    const nowAllowed = new Set(
      [...this.#used].flatMap(([host, ports]) => [undefined, ...ports].map((port) => placeOf(host, port))),
    );
    const stillRefused = tail.filter(
      (line) => REFUSED_LINE.test(line) && !nowAllowed.has(line.split(" ").at(-1) ?? ""),
    );
    const sortedWith = (old: string[], added: Iterable<string>): string[] =>
      [...new Set([...old, ...[...added].filter((line) => !written.has(line))])].sort();
    const merged = [
      ...lines,
      ...sortedWith(tail.filter(isOneRule), this.#rules()),
      ...sortedWith(stillRefused, this.#refusals),
    ];
    const lineEnd = text.includes("\r\n") ? "\r\n" : "\n";
    return merged.map((line) => line + lineEnd).join("");
  }

  /** A rule for the whole host would also admit a port of it that the list has just refused. */
  #rules(): string[] {
    return [...this.#used].flatMap(([host, ports]) =>
      this.#partlyUnlisted.has(host)
        ? [...ports].flatMap((port) => (port ? exactRule(host, port) : []))
        : exactRule(host, undefined),
    );
  }
}

const problemWith = (error: unknown): UsageError =>
  new UsageError(
    `--learn: the file cannot be written (${(error as NodeJS.ErrnoException).code ?? (error as Error).message}).`,
  );

/** Fails now if the file could not be written later. Gives the function that writes it, all at once. */
export function openLearntFile(given: string): (hosts: LearntHosts) => void {
  const path = existsSync(given) ? realpathSync(given) : resolve(given);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing && !existing.isFile()) throw new UsageError("--learn: takes the path of an ordinary file.");
  try {
    accessSync(dirname(path), constants.W_OK);
    if (existing) accessSync(path, constants.R_OK | constants.W_OK);
  } catch (error) {
    throw problemWith(error);
  }
  return (hosts) => {
    const temporary = `${path}.${randomUUID()}.tmp`;
    try {
      const now = statSync(path, { throwIfNoEntry: false });
      const text = now?.isFile() ? readTextFile(path, MAX_LIST_MIB) : "";
      writeFileSync(temporary, hosts.mergedInto(text), { flag: "wx", mode: now?.mode, flush: true });
      // The umask has narrowed it.
      if (now?.isFile()) chmodSync(temporary, now.mode);
      renameSync(temporary, path);
    } catch (error) {
      rmSync(temporary, { force: true });
      throw problemWith(error);
    }
  };
}
