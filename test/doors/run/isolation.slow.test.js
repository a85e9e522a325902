import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { chownSync, existsSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { findSystemProgram } from "../../../src/doors/run/programs.js";
import { CLI, runProgram } from "../../support/cli.js";
import { withOwnNames } from "../../support/own-names.js";
import { available } from "../../support/programs.js";
import { FORBIDDEN, startSite } from "../../support/servers.js";
import { canChangeUser, canIsolate, eventually, ORDINARY, run, sh, tempFolder, useOrdinaryUser } from "./support.js";

const hasCurl = available("curl", "curl");

async function open(options) {
  const site = await startSite(undefined, options);
  onTestFinished(() => site.close());
  return site;
}

const SEND_UDP = `const socket = require("dgram").createSocket("udp4");
socket.send(process.argv[1], Number(process.argv[2]), "${FORBIDDEN}", () => socket.close());`;

function confines(runAs, { uid, gid }) {
  test.skipIf(!hasCurl)("the proxy is a way out, and TCP that bypasses it is not", async () => {
    const [allowed, forbidden] = [await open(), await open({ host: FORBIDDEN })];
    expect(await runAs(["curl", "-s", allowed.url()])).toMatchObject({ status: 0, stdout: "ok", stderr: "" });

    const bypass = ["curl", "-s", "--noproxy", "*", forbidden.url()];
    expect((await runAs(bypass)).stderr).toContain("refused (private-address)");
    expect(await runAs(bypass, { flags: ["--no-capture"] })).toMatchObject({ status: 7, stderr: "" });
    expect(forbidden.connections).toBe(0);
    expect(await runAs(bypass, { flags: ["--no-isolate"] })).toMatchObject({ status: 0, stdout: "ok" });
    expect(forbidden.connections).toBe(1);
  });

  test("UDP does not get out", async () => {
    const received = [];
    const socket = createSocket("udp4").on("message", (message) => received.push(String(message)));
    onTestFinished(() => void socket.close());
    await once(socket.bind(0, FORBIDDEN), "listening");
    const send = (text) => [process.execPath, "-e", SEND_UDP, text, String(socket.address().port)];
    expect(await runAs(send("isolated"))).toMatchObject({ status: 0 });
    await runAs(send("control"), { flags: ["--no-isolate"] });
    await eventually(() => received).toEqual(["control"]);
  });

  test("the command keeps its user and group, and has only loopback", async () => {
    const { stdout } = await runAs(sh("id -u; id -g; ip -o link show up | cut -d: -f2"));
    expect(stdout).toBe(`${uid}\n${gid}\n lo\n`);
  });

  test("the command cannot read samehost's environment", async () => {
    const read = sh('cat "/proc/$PPID/environ" >/dev/null');
    expect(await runAs(read)).toMatchObject({ status: 1, stderr: expect.stringContaining("Permission denied") });
    expect(await runAs(read, { flags: ["--no-isolate"] })).toMatchObject({ status: 0 });
  });

  test("what the command leaves behind is ended", async () => {
    const { stdout } = await runAs(sh("setsid sleep 100 & echo started"));
    expect(stdout).toBe("started\n");
  });
}

describe.skipIf(!canIsolate)("as this user", () => confines(run, { uid: process.getuid?.(), gid: process.getgid?.() }));

describe.skipIf(!canChangeUser)("as an ordinary user", () => {
  const runAsUser = useOrdinaryUser();
  confines(runAsUser, ORDINARY);

  test("the command has no capabilities", async () => {
    const { stdout } = await runAsUser(["cat", "/proc/self/status"]);
    expect(stdout.match(/^Cap(Inh|Prm|Eff|Amb):\s0+$/gm)).toHaveLength(4);
  });
});

test.skipIf(!canChangeUser)(
  "root still reads, writes and gives away other users' files, and can become them",
  async () => {
    const file = join(tempFolder(), "theirs");
    writeFileSync(file, "secret\n", { mode: 0o600 });
    chownSync(file, ORDINARY.uid, ORDINARY.gid);
    const script = `cat "$1"; stat -c %u "$1"; echo more >> "$1"; chown 5000 "$1"
    setpriv --reuid 5000 --regid 5000 --clear-groups id -u`;
    expect(await run(sh(script, file))).toMatchObject({ stdout: `secret\n${ORDINARY.uid}\n5000\n`, stderr: "" });
    expect([readFileSync(file, "utf8"), statSync(file).uid]).toEqual(["secret\nmore\n", 5000]);
  },
);

/** Runs samehost as root of namespaces made for the test, after `prepare` has changed what it finds there. */
const runInOwnNamespaces = (prepare, args, options) =>
  runProgram(
    "unshare",
    ["--map-root-user", "--net", "--mount", ...sh(`${prepare} && exec "$@"`, process.execPath, CLI, "run", ...args)],
    options,
  );

const hide = (...names) =>
  names
    .flatMap((name) => findSystemProgram(name) ?? [])
    .map((path) => `mount --bind /dev/null ${path}`)
    .join("&&");

describe.skipIf(!canIsolate)("in namespaces of the test's own", () => {
  test("root cannot enter the network that samehost is in", async () => {
    // A file that names the namespace tests the entering itself, and not only the way to /proc.
    const file = join(tempFolder(), "net");
    const prepare = `ip link set lo up && touch ${file} && mount --bind /proc/self/ns/net ${file}`;
    const enter = sh(`nsenter --net=${file} echo by file; nsenter --target $PPID --net echo by process`);
    const confined = await runInOwnNamespaces(prepare, ["--", ...enter]);
    expect(confined).toMatchObject({ stdout: "", stderr: expect.stringContaining("Operation not permitted") });
    const control = await runInOwnNamespaces(prepare, ["--no-isolate", "--", ...enter]);
    expect(control.stdout).toBe("by file\nby process\n");
  });

  test.skipIf(!hasCurl)(
    "a SIGUSR1 for the group opens no debugger in the lookup helper, which is outside",
    async () => {
      const names = withOwnNames({ hosts: `${FORBIDDEN} named.test`, dns: true }, "setsid", "--wait");
      onTestFinished(() => rmSync(names.folder, { recursive: true }));
      const lookUp = "curl -s -o /dev/null http://named.test/";
      const script = `trap "" USR1; ${lookUp}; kill -s USR1 0; ${lookUp}; sleep 2; curl -s --noproxy "" http://localhost:9229/json`;
      const through = ["unshare", ...names.args, process.execPath];
      const options = {
        flags: ["--allow-private", "localhost", "--upstream-proxy", "none"],
        env: { NODE_OPTIONS: "" },
      };
      const { stdout, stderr } = await run(sh(script), { ...options, through });
      expect(stderr).toContain("named.test:80 leads to this machine");
      expect(stdout).toContain("Could not connect to localhost:9229");
    },
  );

  const substitutes = ["ifconfig", "perl"].filter((name) =>
    available(name, "test", ["-x", findSystemProgram(name) ?? ""]),
  );

  test.skipIf(!hasCurl).each(substitutes)("%s is enough to bring loopback up", async (program) => {
    const others = ["ip", "ifconfig", "perl"].filter((name) => name !== program);
    const { stdout } = await runInOwnNamespaces(hide(...others), ["--", "curl", "-s", `http://${FORBIDDEN}/`]);
    expect(stdout).toContain("private-address");
  });

  const replace = (name, script) => (folder) => {
    writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    return `mount --bind ${join(folder, name)} ${findSystemProgram(name)}`;
  };

  test.each([
    ["unshare is missing", () => hide("unshare"), /unshare was not found.*util-linux/s],
    ["nsenter is missing", () => hide("nsenter"), /nsenter was not found.*util-linux/s],
    ["nothing can bring loopback up", () => hide("ip", "ifconfig", "perl"), /ip, ifconfig or perl.*iproute2/s],
    ["user namespaces are off", () => "echo 0 > /proc/sys/user/max_user_namespaces", /user\.max_user_namespaces=0/],
    ["network namespaces are off", () => "echo 0 > /proc/sys/user/max_net_namespaces", /user\.max_net_namespaces=0/],
    ["ip fails", replace("ip", "echo 'ip: not permitted' >&2; exit 2"), /ip: not permitted/],
    ["nsenter fails", replace("nsenter", "echo 'nsenter: not permitted' >&2; exit 1"), /nsenter: not permitted/],
    ["unshare only pretends", replace("unshare", 'shift 4; exec "$@"'), /unshare made none/],
    ["nsenter only pretends", replace("nsenter", 'shift 4; exec "$@"'), /could not be entered/],
  ])("when %s, it explains and does not run the command", async (_, prepare, reason) => {
    const folder = tempFolder();
    const mark = join(folder, "ran");
    const result = await runInOwnNamespaces(prepare(folder), ["--", "touch", mark]);
    expect(result).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(reason) });
    expect(result.stderr).toContain("--no-isolate");
    expect(existsSync(mark)).toBe(false);

    await runInOwnNamespaces(`ip link set lo up && ${prepare(folder)}`, ["--no-isolate", "--", "touch", mark]);
    expect(existsSync(mark)).toBe(true);
  });
});

describe.skipIf(!canIsolate)("the way in", () => {
  test("an unshare earlier on the PATH is not trusted", async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, "unshare"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
    expect(await run(["true"], { env: { PATH: `${folder}:${process.env.PATH}` } })).toMatchObject({ status: 0 });
  });

  test.skipIf(!hasCurl)("the proxy cannot be reached from outside the namespace", async () => {
    const child = spawn(process.execPath, [CLI, "run", "--", ...sh("echo $http_proxy; cat")]);
    onTestFinished(() => void child.stdin.end());
    const [url] = await once(child.stdout, "data");
    expect(await runProgram("curl", ["-s", String(url).trim()])).toMatchObject({ status: 7 });
  });
});

test.skipIf(!canIsolate || !hasCurl || !available("bubblewrap", "bwrap"))(
  "a Unix socket stays reachable until bubblewrap hides it",
  async () => {
    const folder = tempFolder();
    const server = createServer((socket) => socket.on("error", () => {}).end("HTTP/1.0 200 OK\r\n\r\nsocket"));
    onTestFinished(() => void server.close());
    await once(server.listen(join(folder, "daemon.sock")), "listening");
    const site = await open();
    const both = sh(
      `curl -s --noproxy '*' --unix-socket ${folder}/daemon.sock http://localhost/; curl -s ${site.url()}`,
    );
    expect((await run(both)).stdout).toBe("socketok");

    const bwrap = `bwrap --dev-bind / / --tmpfs /run --tmpfs /tmp --tmpfs ${folder} --unshare-user --unshare-pid
      --proc /proc --cap-drop ALL --chdir / --`.split(/\s+/);
    expect(await run([...bwrap, ...both])).toMatchObject({ status: 0, stdout: "ok", stderr: "" });
  },
);
