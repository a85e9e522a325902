import { hostname } from "node:os";
import { describe, expect, test } from "vitest";
import { available } from "../../support/programs.js";
import { canChangeUser, eventually, sh } from "./support.js";
import { ALLOWED, CURL, canCapture, DIRECT, python, useWorld } from "./world.js";

const canRun = canCapture && canChangeUser && available("curl", "curl") && available("Python", "/usr/bin/python3");

/** Serves "inner" on a host and port while the rest of the command line runs. */
const withInnerServer = (host, port, command) => [
  ...[process.execPath, "-e"],
  `require("http").createServer((_, response) => response.end("inner\\n")).listen(${port}, "${host}", () => {
    const [program, ...args] = process.argv.slice(1);
    require("child_process").spawn(program, args, { stdio: "inherit" }).on("exit", process.exit);
  })`,
  ...["--", ...command],
];

/** With the variables, without them, and forced through the proxy as a request and as a tunnel. */
const everyWay = (place) =>
  sh(`curl -s ${place}; env -i curl -s ${place}; curl -s --noproxy "" ${place}; curl -sp --noproxy "" ${place}`);

describe.skipIf(!canRun).each([
  ["root", false],
  ["an ordinary user", true],
])("localhost, for %s", (_, isOrdinary) => {
  // The machine's own name is not on loopback, as in a container.
  const world = useWorld({ hosts: `127.0.0.1 localhost app.test\n::1 localhost\n192.0.2.4 ${hostname()}\n` });
  const run = (flags, command) => world.run(flags, command, { isOrdinary });

  test.each([
    ["", "127.0.0.1"],
    ["--only allowed.test", "::"],
    ["--allow-private localhost:3000", "127.0.0.1"],
    ["--allow-private localhost:3000", "::1"],
    ["--allow-all-private", "0.0.0.0"],
  ])("under '%s', a listener inside on %s wins over the machine's", async (flags, host) => {
    const outer = [await world.site("127.0.0.1", 3000), await world.site("::1", 3000)];
    const result = await run(
      `${flags} --log log-${isOrdinary}`,
      withInnerServer(host, 3000, everyWay("localhost:3000")),
    );
    expect(result).toMatchObject({ stdout: "inner\n".repeat(4), stderr: "" });
    expect(outer.map(({ connections }) => connections)).toEqual([0, 0]);
  });

  test("it wins under the machine's own name and the hosts file's names for localhost, and nowhere else", async () => {
    await world.site("0.0.0.0", 3000, "outer");
    await world.site("0.0.0.0", 3001, "outer");
    const reach = async (places) =>
      (await run("--allow-all-private", withInnerServer("0.0.0.0", 3000, everyWay(places)))).stdout;
    expect(await reach(`app.test:3000 ${hostname()}:3000 192.0.2.4:3000`)).toBe("inner\n".repeat(12));
    expect(await reach(`other.test:3000 ${hostname()}:3001`)).toBe("outer\n".repeat(8));
  });

  test("it wins at the namespace's own addresses, which a server may announce", async () => {
    const command = withInnerServer("::", 3000, everyWay("192.0.0.8:3000 [fd73:616d:6568::8]:3000"));
    expect(await run("", command)).toMatchObject({ stdout: "inner\n".repeat(8), stderr: "" });
  });

  test.each([
    ["localhost:3000", "localhost:3000"],
    ["localhost:3000", "127.0.0.1:3000"],
    ["127.0.0.1:3000", "localhost:3000"],
    ["127.0.0.0/8", "127.0.0.1:3000"],
    ["app.test:3000", "app.test:3000"],
    ["local.test:3000", "local.test:3000"],
    ["local.test", "local.test:3000"],
  ])("with none inside, a rule for %s leads %s to the machine's", async (rule, place) => {
    world.zone["local.test"] = ["127.0.0.1"];
    await world.site("127.0.0.1", 3000, "outer");
    // The proxy reads the literal as written, and a rule for the name does not cover it there.
    const isByName = !(rule.startsWith("localhost") && place.startsWith("127"));
    const command = isByName ? everyWay(place) : sh(`curl -s ${place}; env -i curl -s ${place}`);
    expect(await run(`--allow-private ${rule}`, command)).toMatchObject({
      stdout: "outer\n".repeat(isByName ? 4 : 2),
      stderr: "",
    });
  });

  test.each(["app.localhost:3000", "*.localhost"])("a rule for %s works through the proxy variables", async (rule) => {
    await world.site("127.0.0.1", 3000, "outer");
    const command = withInnerServer("127.0.0.1", 3001, sh("curl -s app.localhost:3000 localhost:3001"));
    expect(await run(`--allow-private ${rule}`, command)).toMatchObject({ stdout: "outer\ninner\n", stderr: "" });
  });

  test("any other port refuses at once, and is free to listen on", async () => {
    const outer = await world.site("127.0.0.1", 3001);
    const probe = python(`
for host in "127.0.0.1", "::1", "0.0.0.0":
  try: socket.create_connection((host, 3001))
  except ConnectionRefusedError: print("free")
for port in 3000, 3001: socket.create_server(("", port))`);
    expect(await run("--allow-private localhost:3000", probe)).toMatchObject({
      status: 0,
      stdout: "free\n".repeat(3),
      stderr: "",
    });
    expect(outer.connections).toBe(0);
  });

  test("a command that fails is told of the machine's server that it tried, and of no other port", async () => {
    await world.site("127.0.0.1", 5432, "outer");
    const command = [...DIRECT, "localhost:5433", "localhost:5432"];
    const { status, stderr } = await run("", command);
    expect([status, stderr.match(/refused.*?\d+/g)]).toEqual([7, ["refused (private-address): localhost:5432"]]);
    expect((await run(/add (.*)/.exec(stderr)[1], command)).stdout).toBe("outer\n");
  });

  test("a connection to samehost's own listener goes nowhere", async () => {
    const script = `${CURL} localhost:61000; curl -s --noproxy "" localhost:61000 >/dev/null; echo done`;
    expect(await run("--allow-all-private", sh(script))).toMatchObject({ status: 0, stdout: "done\n" });
  });

  test.each([
    ["--publish 3000", 3000, "127.0.0.1"],
    ["--publish 8080:3000 --no-capture", 8080, "::1"],
    ["--publish 3000 --allow-private localhost:3000", 3000, "0.0.0.0"],
  ])("%s opens an inner server on the machine's loopback alone", async (flags, port, host) => {
    const job = world.start(world.runLine(flags, withInnerServer(host, 3000, sh("echo ready; cat"))), { isOrdinary });
    await eventually(() => job.stdout).toBe("ready\n");
    const outside = (place) => world.exec([...DIRECT, place]);
    expect((await outside(`127.0.0.1:${port}/[1-200]`)).stdout).toBe("inner\n".repeat(200));
    expect((await outside(`[::1]:${port}`)).stdout).toBe("inner\n");
    expect((await outside(`${ALLOWED.v4}:${port}`)).status).toBe(7);
    job.child.stdin.end();
    await job.ended;
    expect((await outside(`127.0.0.1:${port}`)).status).toBe(7);
  });

  test("a published server can speak first, and a published port with no server resets without a loop", async () => {
    const server = python(`s = socket.create_server(("127.0.0.1", 3000)); print("ready")
while True:
  c = s.accept()[0]; c.sendall(b"hello"); c.sendall(c.makefile("rb").read()); c.close()`);
    const job = world.start(world.runLine("--publish 3000 --publish 3001 --allow-all-private", server), { isOrdinary });
    await eventually(() => job.stdout).toBe("ready\n");
    const client = python(`
for _ in range(300):
  c = socket.create_connection(("127.0.0.1", 3000)); assert c.recv(5) == b"hello"
  c.sendall(b"bye"); c.shutdown(socket.SHUT_WR); assert c.makefile("rb").read() == b"bye"
try: socket.create_connection(("127.0.0.1", 3001)).recv(1)
except ConnectionResetError: print("reset")`);
    expect(await world.exec(client)).toMatchObject({ stdout: "reset\n", stderr: "" });
  });

  test("a script that ends every node inside would not end the process that serves published ports", async () => {
    const script = `for process in /proc/[0-9]*; do
      [ $process/ns/net -ef /proc/$$/ns/net ] && { cat $process/comm; tr '\\0' '\\n' <$process/cmdline | head -1; }
    done 2>/dev/null`;
    const { stdout } = await run("", sh(script));
    expect(stdout).toMatch(/^sh$/m);
    expect(stdout).not.toContain("node");
  });

  test("a port that is taken stops it before the command runs", async () => {
    await world.site("127.0.0.1", 3000);
    const result = await run("--publish 3000", ["echo", "ran"]);
    expect(result).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining("EADDRINUSE") });
  });
});
