// A program that runs inside the new namespace. A socket stays in the namespace where it was made, so the listener that
// it hands out lets the proxy accept in here and dial out there. It then stays, to clean up if samehost is killed.
import { createServer } from "node:net";
import { endLeftovers } from "./leftovers.js";
import { networkOf } from "./processes.js";

const network = process.argv[2];
if (network === undefined || networkOf(process.pid) !== network) throw new Error("This is not the new namespace.");

const listener = createServer().listen(0, "127.0.0.1", () => {
  process.send?.("listening", listener, {}, () => listener.close(() => process.send?.("released")));
});
process.once("disconnect", () => endLeftovers(network, process.pid));
