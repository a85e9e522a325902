import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { findSystemProgram } from "../../../src/doors/run/programs.js";
import { appArmorProfile, isolationRemedy } from "../../../src/tools/doctor/remedies.js";
import { canChangeUser, eventually, sh } from "../../doors/run/support.js";
import { canCapture, python, useWorld } from "../../doors/run/world.js";
import { CLI } from "../../support/cli.js";
import { available } from "../../support/programs.js";

const CHECKS =
  "isolation capture hidden-sockets config proxy-variables resolver container-sockets optional-peers".split(" ");

describe.skipIf(!canCapture || !canChangeUser)("samehost doctor", () => {
  const world = useWorld();

  /** `prepare` changes what it finds, in namespaces made for that. */
  async function doctor({ prepare = "true", flags = [], env } = {}) {
    const command = sh(`${prepare} && exec "$@"`, ...world.cli, "doctor", "--json", ...flags);
    const { status, stdout } = await world.exec(["unshare", "--map-root-user", "--mount", ...command], { env });
    const { ok, findings } = JSON.parse(stdout);
    return { status, ok, stdout, ...Object.fromEntries(findings.map((finding) => [finding.check, finding])) };
  }
  const cover = (name, by = "/dev/null") => `mount --bind ${by} ${findSystemProgram(name)}`;

  test.each([false, true])(
    "prints a line for each check, and sends nothing (ordinary user: %s)",
    async (isOrdinary) => {
      const probed = await world.site("0.0.0.0", 9);
      const env = { https_proxy: "http://other.test:9" };
      const { status, stdout } = await world.exec([...world.cli, "doctor"], { isOrdinary, env });
      expect([status, stdout.match(/(?<=^ok +)\S+/gm)]).toEqual([0, CHECKS]);
      expect([world.asked, probed.connections]).toEqual([[], 0]);
      await world.exec(["curl", "-s", "https://allowed.test/"], { env });
      expect(world.asked.splice(0)).toContain("other.test");
      expect(probed.connections).toBe(1);
    },
  );

  test.each([
    ["unshare is missing", () => cover("unshare"), "apt-get install util-linux"],
    ["user namespaces are off", () => "echo 0 > /proc/sys/user/max_user_namespaces", "user.max_user_namespaces=16384"],
    [
      "a container forbids it",
      () => `${cover("unshare", "/usr/bin/false")} && touch /run/.containerenv`,
      "--security-opt seccomp=unconfined",
    ],
  ])("exits with 1 and gives the remedy when %s", async (_, prepare, remedy) => {
    const found = await doctor({ prepare: `mount -t tmpfs none /run && ${prepare()}` });
    expect(found).toMatchObject({
      status: 1,
      ok: false,
      isolation: { status: "failed", remedy: expect.stringContaining(remedy) },
    });
  });

  test.each([
    ["nft is missing", () => cover("nft"), "capture", "apt-get install nftables"],
    ["nft fails", () => cover("nft", "/usr/bin/false"), "capture", "modprobe"],
    ["nft only pretends", () => cover("nft", "/usr/bin/true"), "capture", "modprobe"],
    ["mount is missing", () => cover("mount"), "hidden-sockets", "apt-get install mount"],
    ["mount only pretends", () => cover("mount", "/usr/bin/true"), "hidden-sockets", ""],
  ])("exits with 0 but reports it when %s", async (_, prepare, check, remedy) => {
    const found = await doctor({ prepare: prepare() });
    expect(found).toMatchObject({ status: 0, [check]: { status: "failed", remedy: expect.stringContaining(remedy) } });
  });

  test("names the settings in force and the upstream proxy, but no password", async () => {
    const path = world.write("policy.yaml", "upstreamProxy: http://user:hunter2@other.test:3128\n");
    const found = await doctor({ flags: ["--config", path, "--only", "a.test"], env: { SAMEHOST_DENY: "b.test" } });
    expect(found.config.summary).toBe(`${path} sets upstreamProxy; variables set deny; flags set only`);
    expect(found["proxy-variables"].summary).toContain("https goes through other.test:3128");
    expect(found.stdout).not.toContain("hunter2");
  });

  test("reports a config that does not load, and a proxy variable that cannot be used", async () => {
    expect((await doctor({ flags: ["--only", "a/b"] })).config).toMatchObject({
      status: "failed",
      remedy: expect.stringContaining("--only"),
    });
    const found = await doctor({ env: { ALL_PROXY: "gopher://user:hunter2@other.test" } });
    expect(found["proxy-variables"]).toMatchObject({ status: "failed", remedy: expect.stringContaining("ALL_PROXY") });
    expect(found.stdout).not.toContain("hunter2");
  });

  test("sees systemd-resolved and a container engine", async () => {
    const paths = ["/run/docker.sock", "/run/systemd/resolve/io.systemd.Resolve"];
    const listen =
      'import os; os.makedirs("/run/systemd/resolve")\nfor path in sys.argv[1:]: socket.socket(socket.AF_UNIX).bind(path)';
    const job = world.start(python(`${listen}\nprint("ready")`, ...paths));
    await eventually(() => job.stdout).toBe("ready\n");
    const withSources = (sources) =>
      doctor({ prepare: `mount --bind ${world.write("sources", `hosts: ${sources}\n`)} /etc/nsswitch.conf` });
    expect(await withSources("resolve [!UNAVAIL=return] dns")).toMatchObject({
      resolver: { status: "ok", summary: expect.stringContaining("through systemd-resolved") },
      "container-sockets": { status: "warning", summary: expect.stringContaining("/run/docker.sock") },
    });
    expect((await withSources("resolve")).resolver).toMatchObject({
      status: "warning",
      remedy: expect.stringContaining("nsswitch.conf"),
    });
  });
});

const PARSER = findSystemProgram("apparmor_parser") ?? "apparmor_parser";

test.skipIf(!available("apparmor_parser", PARSER)).each([CLI, '/home/a b/"odd" [1]{x}*/bin.cjs'])(
  "the AppArmor profile for %s parses",
  (path) => {
    const parses = (input) =>
      spawnSync(PARSER, ["--skip-kernel-load", "--skip-cache", "--quiet"], { input }).status === 0;
    // A parser before version 4 knows neither that ABI nor the userns rule, but can check the rest.
    const isOld = !parses("abi <abi/4.0>,\nprofile empty {}");
    const profile = isOld ? appArmorProfile(path).replace("4.0", "3.0").replace("userns,", "") : appArmorProfile(path);
    expect([parses(profile), parses(profile.replace("flags", "flogs"))]).toEqual([true, false]);
  },
);

test("outside a container, AppArmor's restriction gets a profile for the command's own path", () => {
  const remedy = isolationRemedy({}, ["kernel.apparmor_restrict_unprivileged_userns", "1"], false);
  expect(remedy).toMatch(/profile samehost "\/.*\/cli\/bin\.cjs".*userns,.*apparmor_parser --replace/s);
});
