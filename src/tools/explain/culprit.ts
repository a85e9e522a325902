import type { AmbiguityCode } from "../../core/url/faults.js";
import { indexOfNonHost, isAmbiguousIdn, mapHost, NON_ASCII } from "../../core/url/idna.js";
import { splitHostPort } from "../../core/url/text.js";
import type { Layout } from "./layout.js";

function indexOfCharacter(text: string, test: (character: string) => boolean): number {
  return [...text.matchAll(/./gsu)].find(([character]) => test(character))?.index ?? -1;
}

/** The first search that found something, or else the start. */
const firstOf = (...indexes: number[]): number => indexes.find((index) => index >= 0) ?? 0;

function indexInAuthority(authority: string, fault: AmbiguityCode): number {
  const [host, port] = splitHostPort(authority);
  switch (fault) {
    case "userinfo":
      return authority.lastIndexOf("@");
    case "percent-encoded-host":
      return host.indexOf("%");
    case "whitespace-in-host":
      return host.search(/\p{White_Space}/u);
    case "invalid-port":
      return host.length + 1 + firstOf(port.search(/[^0-9]/));
    case "non-canonical-ip":
      return firstOf(host.search(NON_ASCII), host.search(/(?<=^|\.)0[^.]|\.$/), host.lastIndexOf(".") + 1);
    case "ambiguous-idn":
      return firstOf(indexOfCharacter(host, isAmbiguousIdn), host.lastIndexOf("Σ"), host.search(NON_ASCII));
    default:
      return firstOf(
        indexOfCharacter(host, (character) => indexOfNonHost(mapHost(character)) >= 0),
        host.search(/(?<=^|\.)(?:\.|[^.]{64})/),
        host.search(/(?<=^|\.)xn--|[^\0-\x7f]/i),
      );
  }
}

/** Where in an http(s) URL the character behind a fault is. For one that is missing, where it should be. */
export function indexOfCulprit(url: string, fault: AmbiguityCode, { authorityStart, authorityEnd }: Layout): number {
  if (fault === "control-character" || fault === "invalid-url") return url.search(/[\0-\x1f\x7f]/);
  if (fault === "backslash-in-authority") return url.indexOf("\\");
  if (fault === "missing-authority") return /^[^:]*:\/{0,2}/.exec(url)?.[0].length ?? 0;
  return authorityStart + indexInAuthority(url.slice(authorityStart, authorityEnd), fault);
}
