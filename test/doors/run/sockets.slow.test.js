import { describe, expect, test } from "vitest";
import { available } from "../../support/programs.js";
import { canChangeUser, eventually, sh } from "./support.js";
import { canCapture, python, useWorld } from "./world.js";

const canRun = canCapture && canChangeUser && available("Python", "/usr/bin/python3");

const reach = (...paths) =>
  python(
    `for path in sys.argv[1:]:
  try: socket.socket(socket.AF_UNIX).connect(path); print("open")
  except OSError: print("hidden")`,
    ...paths,
  );

describe.skipIf(!canRun).each([
  ["root", false],
  ["an ordinary user", true],
])("Unix sockets, for %s", (_, isOrdinary) => {
  const world = useWorld();
  const run = (flags, command) => world.run(flags, command, { isOrdinary });
  const words = ({ stdout }) => stdout.trim().split("\n");

  /** `through` can put the listener in another network namespace, where /proc/net/unix does not show it. */
  async function listenOn(paths, through = []) {
    const listener = python(
      `import os
held = []
for path in sys.argv[1:]:
  os.makedirs(os.path.dirname(path), exist_ok=True)
  if os.path.exists(path): os.remove(path)
  held.append(socket.socket(socket.AF_UNIX)); held[-1].bind(path); held[-1].listen(4000); os.chmod(path, 0o777)
print("ready"); time.sleep(100)`,
      ...paths,
    );
    const job = world.start([...through, ...listener]);
    await eventually(() => job.stdout).toBe("ready\n");
  }

  test("are open by default, and --hide-sockets leaves only the allowed ones", async () => {
    const inFolder = (name) => `${world.folder}/deep/down/${name}`;
    const paths = ["/run/a/daemon.sock", inFolder("it's a $(name)"), inFolder("agent"), "/run/kept/any.sock"];
    await listenOn(paths);
    await world.exec(["ln", "-sf", inFolder("agent"), "link"]);
    expect(words(await run("", reach(...paths)))).toEqual(["open", "open", "open", "open"]);
    const hiding = await run("--hide-sockets --allow-socket link --allow-socket /run/kept", reach(...paths));
    expect([words(hiding), hiding.stderr]).toEqual([["hidden", "hidden", "open", "open"], ""]);
    expect(words(await world.exec(reach(...paths)))).toEqual(["open", "open", "open", "open"]);
  });

  test("an engine's socket from another namespace is pointed out once, and can be hidden", async () => {
    await listenOn(["/run/docker.sock"], ["unshare", "--net"]);
    const open = await run("", reach("/run/docker.sock"));
    expect(open).toMatchObject({
      stdout: "open\n",
      stderr: expect.stringMatching(/^samehost: .*docker\.sock.*--hide-sockets\n$/),
    });
    expect(await run("--hide-sockets", reach("/run/docker.sock"))).toMatchObject({ stdout: "hidden\n", stderr: "" });
    await world.exec(["rm", "/run/docker.sock"]);
  });

  test("one that was bound by a relative path, or renamed since, is hidden", async () => {
    const listener = python(`import os, tempfile
os.chdir(tempfile.mkdtemp(dir="deep/down")); os.chmod(".", 0o755); os.mkdir("ssh")
held = [socket.socket(socket.AF_UNIX) for _ in range(2)]
for s, path in zip(held, ["relative", os.path.abspath("ssh/control.tmp")]): s.bind(path); s.listen(); os.chmod(path, 0o777)
os.rename("ssh/control.tmp", "ssh/control"); print(os.getcwd()); time.sleep(100)`);
    await world.exec(sh("mkdir -p deep/down; chmod 777 deep/down"));
    const job = world.start(listener, { isOrdinary });
    await eventually(() => job.stdout).toContain("\n");
    const both = reach(...["relative", "ssh/control"].map((name) => `${job.stdout.trim()}/${name}`));
    expect([words(await run("", both)), words(await run("--hide-sockets", both))]).toEqual([
      ["open", "open"],
      ["hidden", "hidden"],
    ]);
  });

  test("the command's own sockets work, and it can rename across folders", async () => {
    const client = python(`import os, tempfile
os.chdir(tempfile.mkdtemp(dir=".")); path = os.path.abspath("own")
s = socket.socket(socket.AF_UNIX); s.bind(path); s.listen(); time.sleep(0.6)
socket.socket(socket.AF_UNIX).connect(path)
os.mkdir("sub"); open("file", "w"); os.rename("file", "sub/file"); print("works")`);
    expect(await run("--hide-sockets", client)).toMatchObject({ stdout: "works\n", stderr: "" });
  });

  test("they still work after one of the machine's has appeared beside them", async () => {
    const [own, late] = ["own.sock", "late.sock"].map((name) => `${world.folder}/${name}`);
    const client = python(`import pathlib
held = [socket.socket(socket.AF_UNIX) for _ in range(2)]
for s, path in zip(held, ["${own}", "relative.sock"]): s.bind(path); s.listen()
print("started"); input()
while pathlib.Path("${late}").is_socket(): time.sleep(0.05)
time.sleep(0.5); print([socket.socket(socket.AF_UNIX).connect_ex(s.getsockname()) for s in held])`);
    const job = world.start(world.runLine("--hide-sockets", client), { isOrdinary });
    await eventually(() => job.stdout).toBe("started\n");
    await listenOn([late]);
    job.child.stdin.end("\n");
    await eventually(() => job.stdout).toContain("]");
    expect(job.stdout).toBe("started\n[0, 0]\n");
  });

  test("a hidden socket stays hidden after an unmount, in a nested namespace and by way of /proc", async () => {
    const path = `${world.folder}/daemon.sock`;
    await listenOn([path]);
    const script = `exec 2>/dev/null; umount daemon.sock; "$@" daemon.sock /proc/*/root${path} /proc/*/cwd/daemon.sock
      unshare --map-root-user --mount sh -c 'umount daemon.sock; mount --bind . /mnt; "$@" daemon.sock /mnt/daemon.sock' sh "$@"`;
    const tries = words(await run("--hide-sockets", sh(script, ...reach())));
    expect([tries.length > 3, new Set(tries)]).toEqual([true, new Set(["hidden"])]);
    expect(words(await run("", sh(script, ...reach())))).toContain("open");
  });

  test("a socket that appears later is hidden too", async () => {
    const script = 'echo started; read -r _; while [ -S /run/late.sock ]; do sleep 0.05; done; "$@"';
    const job = world.start(world.runLine("--hide-sockets", sh(script, ...reach("/run/late.sock"))), { isOrdinary });
    await eventually(() => job.stdout).toBe("started\n");
    await listenOn(["/run/late.sock"]);
    job.child.stdin.end("\n");
    await eventually(() => job.stdout).toBe("started\nhidden\n");
  });

  test("a later socket that cannot be hidden is reported, and leaves no other open", async () => {
    const paths = ["/run/stuck/a.sock", "/run/stuck/b.sock", "/run/stuck/c.sock"];
    const failsOnFirst = `#!/bin/sh
      case $* in */stuck/*)
        [ -e /run/stuck/first ] || echo "$*" >/run/stuck/first
        read -r first </run/stuck/first; [ "$first" != "$*" ] || exit 1
      esac
      exec ${world.folder}/real-mount "$@"`;
    const withThatMount = sh(
      `cp /usr/bin/mount real-mount; echo "$1" >mount; shift
      chmod +x mount; mount --bind mount /usr/bin/mount && exec "$@"`,
      failsOnFirst,
      ...world.runLine("--hide-sockets", sh('echo started; read -r _; sleep 1; "$@"', ...reach(...paths))),
    );
    const job = world.start(["unshare", "--mount", ...withThatMount]);
    await eventually(() => job.stdout).toBe("started\n");
    await listenOn(paths);
    await eventually(() => job.stderr).toContain("could not be hidden");
    job.child.stdin.end("\n");
    await eventually(() => words(job).sort()).toEqual(["hidden", "hidden", "open", "started"]);
  });

  test("if they cannot be hidden, the command does not run", async () => {
    await listenOn(["/run/a/daemon.sock"]);
    const broken = sh(
      'mount --bind /usr/bin/false /usr/bin/mount && exec "$@"',
      ...world.runLine("--hide-sockets", ["echo", "ran"]),
    );
    expect(await world.exec(["unshare", "--mount", ...broken])).toMatchObject({ status: 2, stdout: "" });
  });
});
