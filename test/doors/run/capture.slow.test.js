import { readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { findSystemProgram } from "../../../src/doors/run/programs.js";
import { available } from "../../support/programs.js";
import { certificate } from "../../support/servers.js";
import { canChangeUser, eventually, sh } from "./support.js";
import { ALLOWED, CURL, canCapture, DIRECT, FORBIDDEN, python, useWorld } from "./world.js";

const canRun = canCapture && available("curl", "curl") && available("Python", "/usr/bin/python3");

describe.skipIf(!canRun)("capture", () => {
  const world = useWorld();

  test("a name whose answer changes after the lookup does not lead to the new address", async () => {
    const allowed = await world.site(ALLOWED.v4);
    const forbidden = await world.site(FORBIDDEN.v4, allowed.port);
    world.zone["moving.test"] = [ALLOWED.v4];
    const client = python(`address = socket.gethostbyname("moving.test"); print(address); input()
def get(address):
  try:
    s = socket.create_connection((address, ${allowed.port})); s.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
    print(s.makefile().read().splitlines()[-1])
  except OSError: print("refused")
get(address)
while True:
  try: socket.gethostbyname("moving.test"); time.sleep(0.1)
  except OSError: break
get(address); get("${FORBIDDEN.v4}")`);
    const job = world.start(world.runLine(`--allow-private ${ALLOWED.v4}`, client));
    await eventually(() => job.stdout).toBe(`${ALLOWED.v4}\n`);
    world.zone["moving.test"] = [FORBIDDEN.v4];
    job.child.stdin.end("\n");
    await eventually(() => job.stdout).toBe(`${ALLOWED.v4}\nsite ${ALLOWED.v4}\nsite ${ALLOWED.v4}\nrefused\n`);
    expect(forbidden.connections).toBe(0);
    await world.run("--allow-private moving.test", [...DIRECT, `moving.test:${allowed.port}`]);
    expect(forbidden.connections).toBe(1);
  });

  test("of a name's addresses, the one that the client chose is dialled", async () => {
    const { port } = await world.site(ALLOWED.v4);
    await world.site("192.0.2.4", port);
    world.zone["pair.test"] = [ALLOWED.v4, "192.0.2.4"];
    const script = `getent ahosts pair.test >/dev/null; ${CURL} 192.0.2.4:${port} ${ALLOWED.v4}:${port}`;
    const { stdout } = await world.run("--only pair.test --allow-private pair.test", sh(script));
    expect(stdout).toBe(`site 192.0.2.4\nsite ${ALLOWED.v4}\n`);
  });

  test("names that share an address each keep their own ports", async () => {
    const [first, second] = [await world.site(ALLOWED.v4, 0, "first"), await world.site(ALLOWED.v4, 0, "second")];
    const flags = `--allow-private allowed.test:${first.port} --allow-private other.test:${second.port}`;
    const script = `getent ahosts allowed.test other.test >/dev/null; ${CURL} ${ALLOWED.v4}:${first.port} ${ALLOWED.v4}:${second.port}`;
    expect(await world.run(flags, sh(script))).toMatchObject({ stdout: "first\nsecond\n", stderr: "" });
  });

  test("a name denied on one port is refused there, although its address is allowed", async () => {
    const site = await world.site(ALLOWED.v4);
    const flags = `--allow-private ${ALLOWED.v4} --deny other.test:${site.port}`;
    const { stderr } = await world.run(flags, sh(`${CURL} ${ALLOWED.v4}:${site.port} other.test:${site.port}`));
    expect(stderr).toContain(`(denied): other.test:${site.port} `);
    expect(site.connections).toBe(1);
  });

  test.each(["--only allowed.test", "--deny other.test"])(
    "under %s, a TLS hello cannot ask for another site",
    async (rule) => {
      const served = [];
      const server = createHttpsServer(certificate(), ({ socket }, response) => {
        served.push(socket.servername);
        response.end();
      });
      const { port } = await world.serve(server, ALLOWED.v4);
      const fronting = ["--cacert", world.certificate, "--connect-to", "other.test::allowed.test:"];
      const command = [...DIRECT, ...fronting, `https://allowed.test:${port}/`, `https://other.test:${port}/`];
      const { stderr } = await world.run(`--allow-private allowed.test ${rule}`, command);
      expect(stderr).toMatch(new RegExp(`refused \\((denied|not-listed)\\): other.test:${port} `));
      expect(served).toEqual(["allowed.test"]);
      await world.run("--allow-private allowed.test", command);
      expect(served).toEqual(["allowed.test", "allowed.test", "other.test"]);
    },
  );

  test("a large exchange arrives unchanged in both directions, on many connections at once", async () => {
    const { port } = await world.serve(
      createServer({ allowHalfOpen: true }, (socket) => socket.pipe(socket)),
      ALLOWED.v4,
    );
    const client = python(`import os, threading
from concurrent.futures import ThreadPoolExecutor
def echo(size):
  data = os.urandom(size); s = socket.create_connection(("other.test", ${port}))
  threading.Thread(target=lambda: (s.sendall(data), s.shutdown(socket.SHUT_WR))).start()
  return s.makefile("rb").read() == data
print(all(ThreadPoolExecutor(50).map(echo, [20_000_000, 0] + [100_000] * 300)))`);
    expect(await world.run("--allow-private other.test", client)).toMatchObject({ stdout: "True\n", stderr: "" });
  });

  test.skipIf(!canChangeUser)("root inside, changing its routes and rules, only cuts itself off", async () => {
    const allowed = await world.site(ALLOWED.v4);
    const forbidden = await world.site(FORBIDDEN.v4, allowed.port);
    const [good, bad] = [ALLOWED.v4, FORBIDDEN.v4].map((address) => `${CURL} ${address}:${allowed.port}`);
    const script = `change() { "$@" || echo "could not: $*"; }
      ${good}
      change nft flush chain inet samehost untracked
      change nft add rule inet samehost dns ip daddr ${ALLOWED.v4} dnat ip to ${FORBIDDEN.v4}
      ${good}; ${bad}
      change nft flush ruleset; ${bad}
      change ip route flush table main; change ip route add ${FORBIDDEN.v4} dev lo; ${bad} --max-time 1
      change ip link add own type veth peer name peer
      ip link set peer netns $PPID 2>/dev/null && echo moved; true`;
    const { stdout, stderr } = await world.run(`--allow-private ${ALLOWED.v4}`, sh(script));
    expect(stdout).toBe(`site ${ALLOWED.v4}\n`);
    expect(stderr).toContain(`refused (private-address): ${FORBIDDEN.v4}:${allowed.port} `);
    expect([allowed.connections, forbidden.connections]).toEqual([1, 0]);
    await world.exec(sh(bad));
    expect(forbidden.connections).toBe(1);
  });

  test.skipIf(!canChangeUser || !available("bubblewrap", "bwrap")).each([
    ["root", false, ""],
    ["root", false, "--hide-sockets"],
    ["an ordinary user", true, ""],
    ["an ordinary user", true, "--hide-sockets"],
  ])("bubblewrap runs inside for %s (%s) %s, with the network", async (_, isOrdinary, flag) => {
    const { port } = await world.site(ALLOWED.v4);
    const bwrap =
      "bwrap --ro-bind / / --dev /dev --tmpfs /tmp --unshare-user --unshare-pid --proc /proc --chdir /".split(" ");
    const result = await world.run(`--allow-private other.test ${flag}`, [...bwrap, ...DIRECT, `other.test:${port}`], {
      isOrdinary,
    });
    expect(result).toMatchObject({ stdout: `site ${ALLOWED.v4}\n`, stderr: "" });
  });

  describe("behind an upstream proxy", () => {
    /** Answers each tunnel by itself, with the place that it was asked for. */
    async function upstream(status = 200) {
      const server = createHttpServer().on("connect", ({ url }, socket) => {
        socket.write(`HTTP/1.1 ${status} Whatever\r\n\r\n`);
        socket.once("data", () => socket.end(`HTTP/1.0 200 OK\r\n\r\n${url}\n`));
      });
      const site = await world.serve(server, "192.0.2.4");
      return { site, env: { https_proxy: `http://192.0.2.4:${site.port}` } };
    }

    test("it gets the judged address", async () => {
      const { site, env } = await upstream();
      const { stdout } = await world.run(
        "--allow-private other.test",
        [...DIRECT, "other.test:81", `${FORBIDDEN.v4}:81`],
        { env },
      );
      expect([stdout, site.connections]).toEqual([`${ALLOWED.v4}:81\n`, 1]);
    });

    test("with --proxy-resolves it gets the name, and only a name with no address here gets a made-up one", async () => {
      const { site, env } = await upstream();
      const script = `for name in other.test one.test two.test one.test; do getent ahostsv4 $name | head -1 | cut -d' ' -f1; done
        ${CURL} other.test:81 one.test:81 two.test:82 denied.test:81`;
      const flags = "--proxy-resolves --allow-private other.test --deny denied.test";
      const { stdout } = await world.run(flags, sh(script), { env });
      expect(stdout.split("\n")).toEqual([
        ...[ALLOWED.v4, "198.18.0.1", "198.18.0.2", "198.18.0.1"],
        ...["other.test:81", "one.test:81", "two.test:82", ""],
      ]);
      expect(site.connections).toBe(3);
    });

    test("a samehost inside accepts the made-up address", async () => {
      const { env } = await upstream();
      const result = await world.run("--proxy-resolves", [...world.cli, "fetch", "--raw", "http://one.test:81/"], {
        env,
      });
      expect(result).toMatchObject({ status: 0, stdout: "one.test:81\n", stderr: "" });
    });

    test("its refusal is explained, since the command sees only a reset", async () => {
      const { env } = await upstream(407);
      const { stderr } = await world.run("--allow-private other.test", [...DIRECT, "other.test:81"], { env });
      expect(stderr).toMatch(/^samehost: The upstream proxy answered 407 .*password/);
    });
  });

  describe("where it cannot be set up", () => {
    const covering = (names, cover, command) => {
      const mounts = names
        .flatMap((name) => findSystemProgram(name) ?? [])
        .map((path) => `mount --bind ${cover} ${path}`);
      return world.exec(["unshare", "--mount", ...sh(`${mounts.join(" && ")} && exec "$@"`, ...command)], {
        env: { PATH: "/usr/bin:/usr/sbin" },
      });
    };
    const failing = () => world.write("failing", "#!/bin/sh\necho not supported >&2; exit 1\n", 0o755);

    test.each([
      ["nft is missing", ["nft"], () => "/dev/null"],
      ["nft fails", ["nft"], failing],
      ["perl and python3 are missing", ["perl", "python3"], () => "/dev/null"],
      ["perl fails", ["perl"], failing],
    ])("because %s, the proxy variables work and one line says so", async (_, names, cover) => {
      const { port } = await world.site(ALLOWED.v4);
      const script = `${CURL} ${ALLOWED.v4}:${port}; echo $? "[$no_proxy]"; curl -s other.test:${port}`;
      expect(await covering(names, cover(), world.runLine(`--allow-private ${ALLOWED.v4}`, sh(script)))).toMatchObject({
        status: 0,
        stdout: `7 []\nsite ${ALLOWED.v4}\n`,
        stderr: expect.stringMatching(/^samehost: .*samehost doctor\n$/),
      });
    });

    test("python3 stands in for perl", async () => {
      const { port } = await world.site(ALLOWED.v4);
      const command = world.runLine("--allow-private other.test", [...DIRECT, `other.test:${port}`]);
      expect(await covering(["perl"], "/dev/null", command)).toMatchObject({
        stdout: `site ${ALLOWED.v4}\n`,
        stderr: "",
      });
    });
  });

  describe("--learn, --report-only and --log", () => {
    const read = (name) => readFileSync(`${world.folder}/${name}`, "utf8");

    test("a learnt list lets the same command work, and nothing more", async () => {
      const [site, local] = [await world.site(ALLOWED.v4), await world.site("127.0.0.1")];
      world.zone["proxied.test"] = world.zone["sub.other.test"] = [ALLOWED.v4];
      onTestFinished(() => void delete world.zone["proxied.test"]);
      // Two names share an address, and both are looked up before either is used.
      const script = `getent ahosts other.test allowed.test >/dev/null; ${CURL} ${ALLOWED.v4}:${site.port} localhost:${local.port}
        curl -s proxied.test:${site.port}; ${CURL} forbidden.test; exit 3`;
      const policy = `--allow-private ${ALLOWED.v4} --allow-private ${ALLOWED.v6} --allow-private localhost:${local.port}`;
      world.write("hosts.txt", "# Ours\nkept.test # and why\n");
      const learning = await world.run(`${policy} --learn hosts.txt`, sh(script));
      expect(read("hosts.txt")).toBe(
        "# Ours\nkept.test # and why\nexact:allowed.test\nexact:other.test\nexact:proxied.test\nlocalhost\n" +
          "# refused (private-address): forbidden.test\n",
      );
      const enforcing = await world.run(
        `${policy} --only-file hosts.txt`,
        sh(`${CURL} sub.other.test:${site.port}; ${script}`),
      );
      expect(learning).toMatchObject({ status: 3, stdout: `site ${ALLOWED.v4}\nsite 127.0.0.1\nsite ${ALLOWED.v4}\n` });
      expect(enforcing).toMatchObject({
        status: 3,
        stdout: learning.stdout,
        stderr: expect.stringContaining("(not-listed): sub.other.test "),
      });
    });

    test.each(["SIGINT", "SIGTERM"])("the list is written when %s ends the command", async (signal) => {
      const { port } = await world.site(ALLOWED.v4);
      const job = world.start(
        world.runLine(`--allow-private other.test --learn ${signal}`, sh(`${CURL} other.test:${port}; exec sleep 100`)),
      );
      await eventually(() => job.stdout).toContain("site");
      job.child.kill(signal);
      expect(await job.ended).toEqual([null, signal]);
      expect(read(signal)).toBe("exact:other.test\n");
    });

    test("more signals, while what the command left behind is ended, do not lose the list", async () => {
      const { port } = await world.site(ALLOWED.v4);
      const daemon = `trap "echo tidying" TERM; echo ready; while :; do sleep 0.1; done`;
      const script = `${CURL} other.test:${port}; sh -c '${daemon}' & read -r _`;
      const job = world.start(world.runLine("--allow-private other.test --learn twice", sh(script)));
      await eventually(() => job.stdout).toContain("ready");
      job.child.kill("SIGINT");
      await eventually(() => job.stdout).toContain("tidying");
      job.child.kill("SIGINT");
      expect(await job.ended).toEqual([null, "SIGINT"]);
      expect(read("twice")).toBe("exact:other.test\n");
    });

    test("--report-only lifts the list and nothing else, and --log has each decision once", async () => {
      const [site, forbidden] = [await world.site(ALLOWED.v4), await world.site(FORBIDDEN.v4)];
      const script = `${CURL} other.test:${site.port}/secret ${FORBIDDEN.v4}:${forbidden.port}; curl -s other.test:${site.port}/secret`;
      world.write("run.log", '{"event":"earlier"}\n');
      const { stderr } = await world.run(
        "--only listed.test --allow-private other.test --report-only --log run.log",
        sh(script),
      );
      expect([site.connections, forbidden.connections]).toEqual([2, 0]);
      expect(stderr).toContain(`--only would refuse other.test:${site.port}`);
      const reported = {
        event: "decision",
        door: "run",
        outcome: "reported",
        code: "not-listed",
        host: "other.test",
        port: site.port,
      };
      expect(read("run.log").trim().split("\n").map(JSON.parse)).toMatchObject([
        { event: "earlier" },
        { ...reported, address: ALLOWED.v4 },
        { outcome: "refused", code: "private-address", host: FORBIDDEN.v4 },
        { ...reported, method: "GET" },
      ]);
      expect(read("run.log")).not.toContain("secret");
    });

    test("--report-only does not report a listed address for its name in the hosts file", async () => {
      const { port } = await world.site("127.0.0.1");
      const under = (rule) =>
        world.run(`--only ${rule} --allow-private 127.0.0.1 --report-only`, [...DIRECT, `127.0.0.1:${port}`]);
      expect(await under("127.0.0.1")).toMatchObject({ stdout: "site 127.0.0.1\n", stderr: "" });
      expect((await under("listed.test")).stderr).toContain(`would refuse localhost:${port}`);
    });

    test.each(["--learn no/such/file", "--learn .", "--log no/such/file"])(
      "%s stops it before the command runs",
      async (flags) => {
        expect(await world.run(flags, ["echo", "ran"])).toMatchObject({ status: 2, stdout: "" });
      },
    );

    test("a log that could not be written is not a success", async () => {
      const result = await world.run("--log /dev/full", sh(`${CURL} ${FORBIDDEN.v4}; true`));
      expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("could not be written") });
    });
  });
});
