import { getDefaultResultOrder } from "node:dns";

/** The addresses in the order that `--dns-result-order` asks for. */
export function inPreferredOrder(addresses: string[]): string[] {
  const order: string = getDefaultResultOrder();
  if (order === "verbatim") return addresses;
  const isWanted = (address: string): number => Number(address.includes(":") === (order === "ipv6first"));
  return addresses.toSorted((a, b) => isWanted(b) - isWanted(a));
}
