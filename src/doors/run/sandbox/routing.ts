// Steers the command's traffic to our listeners. Every address is made local to the namespace's loopback, and nftables
// hands a connection to a "transparent" listener, whose accepted socket has the address and port that were asked for.
// None of this is a boundary: whoever changes it only loses the network, since the namespace has no other interface.
import { type StdioOptions, spawn } from "node:child_process";
import type { Server } from "node:net";
import { readText } from "../files.js";
import { type CommandLine, findSystemProgram, firstAvailable } from "../programs.js";
import type { AdminShell } from "./admin-shell.js";
import { CaptureError } from "./isolation-error.js";
import { CAPTURE_PORT, FIRST_KEEPER_PORT } from "./keeper-protocol.js";
import { outcomeOf } from "./setup-step.js";

/** The namespace's own addresses, without which a resolver asks for no address of that family. RFC 7600 and RFC 4193. */
const [OWN_IPV4, OWN_IPV6] = ["192.0.0.8", "fd73:616d:6568::8"];
export const OWN_ADDRESSES = [OWN_IPV4, OWN_IPV6];

/** Where a free port must refuse at once. Debian gives the machine's own name the second address. */
export const LOCALHOST = ["127.0.0.1", "127.0.1.1", "::1"];

export type PortRange = readonly [first: number, last: number];

const RULES = `
table inet samehost {
  set forwarded { type inet_service; flags interval; auto-merge; elements = { 53 }; }
  set unanswered { type inet_service; flags dynamic; size 256; }

  chain capture {
    meta l4proto tcp tproxy ip to 127.0.0.1:${CAPTURE_PORT} accept
    meta l4proto tcp tproxy ip6 to [::1]:${CAPTURE_PORT} accept
  }
  chain localhost {
    tcp dport @forwarded goto capture
    tcp flags == syn add @unanswered { tcp dport }
  }
  chain loopback {
    socket transparent 0 accept comment "a listener inside wins"
    tcp sport >= ${FIRST_KEEPER_PORT} accept
    ip daddr { ${LOCALHOST.filter((address) => !address.includes(":"))} } goto localhost
    ip6 daddr ::1 goto localhost
    goto capture
  }
  chain arriving {
    type filter hook prerouting priority mangle;
    meta l4proto != tcp accept
    ip daddr ${OWN_IPV4} accept
    ip6 daddr ${OWN_IPV6} accept
    ip daddr 127.0.0.0/8 goto loopback
    ip6 daddr ::1 goto loopback
    goto capture
  }

  chain untracked { type filter hook output priority raw; meta l4proto tcp notrack; }
  chain dns { type nat hook output priority -100; udp dport 53 redirect to :${CAPTURE_PORT}; }
  chain leaving {
    type filter hook output priority filter; policy drop;
    meta l4proto tcp accept comment "anything else that is not for loopback fails to send, at once"
    ip daddr { 127.0.0.0/8, ${OWN_IPV4} } accept
    ip6 daddr { ::1, ${OWN_IPV6} } accept
  }
}`;

const IPV4_ROUTES = `address add ${OWN_IPV4}/32 dev lo\nroute add local 0.0.0.0/0 dev lo src ${OWN_IPV4} table main\n`;
const IPV6_ROUTES = `address add ${OWN_IPV6}/128 dev lo nodad\nroute add local ::/0 dev lo src ${OWN_IPV6} table main\n`;

// Node has no setsockopt. These set IP_TRANSPARENT (level 0, option 19) on the descriptors that they are given.
const WAYS_TRANSPARENT = {
  perl: ["-e", 'open($s, "<&", $_) and setsockopt($s, 0, 19, 1) or die "perl: $!\\n" for @ARGV'],
  python3: ["-Ic", "import socket, sys\nfor n in sys.argv[1:]: socket.socket(fileno=int(n)).setsockopt(0, 19, 1)"],
};

export interface CapturePrograms {
  readonly ip: string;
  readonly nft: string;
  readonly makeTransparent: CommandLine;
}

/** The programs that capture needs, or the names of the packages that are missing. */
export function findCapturePrograms(): CapturePrograms | string[] {
  const [ip, nft, makeTransparent] = [
    findSystemProgram("ip"),
    findSystemProgram("nft"),
    firstAvailable(WAYS_TRANSPARENT),
  ];
  if (ip && nft && makeTransparent) return { ip, nft, makeTransparent };
  return Object.entries({ iproute2: ip, nftables: nft, perl: makeTransparent }).flatMap(([name, found]) =>
    found ? [] : name,
  );
}

const hasIpv6 = (pid: number): boolean => readText(`/proc/${pid}/net/if_inet6`) !== "";

export class Routing {
  /** The loopback addresses that the namespace has. */
  readonly hosts: readonly string[];
  readonly #admin: AdminShell;
  readonly #programs: CapturePrograms;

  constructor(admin: AdminShell, adminPid: number, programs: CapturePrograms) {
    this.hosts = hasIpv6(adminPid) ? ["127.0.0.1", "::1"] : ["127.0.0.1"];
    this.#admin = admin;
    this.#programs = programs;
  }

  async install(listeners: Promise<readonly Server[]>): Promise<void> {
    const { ip, nft } = this.#programs;
    const steps = [
      this.#admin.run([ip, "-batch", "-"], IPV4_ROUTES + (this.hosts.includes("::1") ? IPV6_ROUTES : "")),
      this.#admin.run([nft, "-f", "-"], RULES),
      listeners.then((servers) => this.#makeTransparent(servers)),
    ];
    await Promise.all(steps).catch((error: Error) => {
      throw new CaptureError(error.message);
    });
  }

  /** Captures these ports of localhost from now on, whenever nothing inside listens there. */
  async forward(ranges: readonly PortRange[]): Promise<void> {
    if (ranges.length === 0) return;
    const ports = ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`));
    await this.#admin.run([this.#programs.nft, "-f", "-"], `add element inet samehost forwarded { ${ports} }`);
  }

  /** Lets a listener inside win at these addresses too, as it does on loopback. */
  async preferInside(addresses: readonly string[]): Promise<void> {
    const rules = addresses
      .filter((address) => !LOCALHOST.includes(address))
      .map((address) => `${address.includes(":") ? "ip6" : "ip"} daddr ${address} meta l4proto tcp goto loopback`)
      .map((rule) => `insert rule inet samehost arriving ${rule}\n`);
    if (rules.length > 0) await this.#admin.run([this.#programs.nft, "-f", "-"], rules.join(""));
  }

  /** The ports of localhost that were tried while nothing inside listened and they were not forwarded. */
  async unansweredPorts(): Promise<number[]> {
    const listing = await this.#admin.run([this.#programs.nft, "-n", "list set inet samehost unanswered"]);
    return (/elements = \{([^}]*)/.exec(listing)?.[1]?.match(/\d+/g) ?? []).map(Number);
  }

  /** This runs outside. As the namespace's owner, our user has the capability that the option takes. */
  #makeTransparent(servers: readonly Server[]): Promise<void> {
    const [program, ...args] = this.#programs.makeTransparent;
    const descriptors = servers.map((_, index) => String(3 + index));
    // Node has no public way to hand a listener to a program. If this one goes, capture fails and says so.
    const open = servers.map((server) => (server as { _handle?: { fd?: number } })._handle?.fd ?? -1);
    if (open.some((descriptor) => descriptor < 0)) throw new Error("Node does not show a listener's descriptor");
    const stdio: StdioOptions = ["ignore", "ignore", "pipe", ...open];
    return outcomeOf(spawn(program, [...args, ...descriptors], { stdio, env: {} }), "IP_TRANSPARENT could not be set");
  }
}
