// What install() adds to a connection, what samehost/register adds to a start, and a check from Python.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { createGuard } from "../dist/index.js";
import { compare, report, stayOnLoopback } from "./measure.js";

const root = fileURLToPath(new URL("..", import.meta.url));

async function timeConnections(port) {
  const guard = createGuard({ allowPrivate: ["localhost", "127.0.0.1"] });
  const installed = (work) => async () => {
    const undo = guard.install();
    await work().finally(undo);
  };
  async function open(host) {
    const socket = connect(port, host);
    await once(socket, "connect");
    return socket;
  }
  const exchange = (socket) => once(socket.end("x").resume(), "close");
  for (const host of ["127.0.0.1", "localhost"]) {
    const many = async () => {
      for (let count = 0; count < 100; count++) await exchange(await open(host));
    };
    const { ratio, oursMs } = await compare(installed(many), many, 101);
    report(
      `a new connection to ${host}, against an unguarded one`,
      ratio,
      { atMost: 1.15 },
      `${(oursMs * 10).toFixed(0)} µs`,
    );
  }

  const undo = guard.install();
  const guarded = await open("127.0.0.1").finally(undo);
  const plain = await open("127.0.0.1");
  const talk = (socket) => async () => {
    for (let count = 0; count < 1000; count++) await Promise.all([socket.write("x"), once(socket, "data")]);
  };
  report("traffic on an open one", (await compare(installed(talk(guarded)), talk(plain), 101)).ratio, { atMost: 1.02 });
  for (const socket of [guarded, plain]) socket.destroy();
}

async function timeStarts() {
  // A variable such as NODE_EXTRA_CA_CERTS slows every start of Node, which would flatter the ratio.
  const start =
    (env, ...flags) =>
    () =>
      execFileSync(process.execPath, [...flags, "-e", "0"], { cwd: root, env });
  for (const [policy, env] of [
    ["the default policy", {}],
    ["rules", { SAMEHOST_DENY: "a.example" }],
  ]) {
    for (const flag of ["--require", "--import"]) {
      const { ratio } = await compare(start(env, flag, "samehost/register"), start({}), 61);
      report(`what ${flag} samehost/register adds to node -e 0, with ${policy}`, ratio - 1, { atMost: 0.5 });
    }
  }
}

const PYTHON = `
import asyncio, samehost, statistics, time
async def main():
    for check in (samehost.check_url, samehost.async_check_url):
        times = []
        for _ in range(5000):
            started = time.perf_counter()
            verdict = check("https://a.example/some/path")
            assert (await verdict) if asyncio.iscoroutine(verdict) else verdict
            times.append(time.perf_counter() - started)
        print(f"Python's {check.__name__}, less its lookup: {statistics.median(times) * 1000:.2f} ms (at most 1 ms)")
asyncio.run(main())`;

if (process.send) {
  const echo = createServer({ noDelay: true }, (socket) => socket.on("error", () => {}).pipe(socket));
  echo.listen(0, "127.0.0.1", () => process.send(echo.address().port));
  process.on("disconnect", () => process.exit());
} else {
  stayOnLoopback();
  const server = fork(fileURLToPath(import.meta.url));
  await timeConnections((await once(server, "message"))[0]);
  server.disconnect();
  await timeStarts();
  const env = { ...process.env, PYTHONPATH: `${root}python`, SAMEHOST_RESOLVE: "a.example=93.184.215.14" };
  execFileSync("python3", ["-c", PYTHON], { env, stdio: "inherit" });
}
