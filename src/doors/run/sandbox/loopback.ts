import { type CommandLine, firstAvailable } from "../programs.js";
import { notInstalled } from "./isolation-error.js";

// A new namespace has its loopback down, and Node has no ioctl. Slim Debian images have only Perl, which can send
// SIOCSIFFLAGS (0x8914) with IFF_UP (1).
const WAYS_UP = {
  ip: ["link", "set", "lo", "up"],
  ifconfig: ["lo", "up"],
  perl: ["-e", 'socket(S, 2, 2, 0) and ioctl(S, 0x8914, $r = pack("a16 s x22", "lo", 1)) or die "perl: $!\\n"'],
};

/** A command line that brings loopback up, with a program that this machine has. */
export function loopbackUpCommand(): CommandLine {
  const command = firstAvailable(WAYS_UP);
  if (command) return command;
  throw notInstalled("Bringing loopback up needs ip, ifconfig or perl, and none of them was found.", "iproute2");
}
