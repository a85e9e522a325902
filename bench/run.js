// What `samehost run` costs, beside slirp4netns, pasta and no sandbox. It needs nginx, curl and iproute2.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { compare, median, report, stayOnLoopback } from "./measure.js";

stayOnLoopback();

const CLI = fileURLToPath(new URL("../dist/cli/bin.cjs", import.meta.url));
const CLIENT = fileURLToPath(new URL("./run-client.js", import.meta.url));
const [ORIGIN, PORT] = ["192.0.2.2", 8080];
const LARGE_BYTES = 1024 ** 3;
const ROUNDS = 5;

// Extra certificates would slow every Node's start, and hide our share of it.
const env = { PATH: `${process.env.PATH}:/usr/sbin` };
const output = async ([program, ...args]) =>
  (await promisify(execFile)(program, args, { env, timeout: 60_000 })).stdout;

const folder = mkdtempSync(join(tmpdir(), "samehost-bench-"));
chmodSync(folder, 0o755);
writeFileSync(join(folder, "large"), "");
truncateSync(join(folder, "large"), LARGE_BYTES);

function nginxOn(place) {
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${folder};`);
  const config = join(folder, `${place}.conf`);
  writeFileSync(
    config,
    `daemon off; master_process off; user root; pid ${config}.pid; events { worker_connections 12000; }
    http { access_log off; sendfile on; ${temporary.join(" ")}
      server { listen ${place} backlog=4096; root ${folder}; location /small { return 200 ok; } } }`,
  );
  return ["nginx", "-e", "stderr", "-c", config];
}

// pasta copies an interface that has a default route. This pair leads nowhere.
const NETWORK = `address add ${ORIGIN} dev lo
  link add near type veth peer name far
  address add 192.0.2.130/25 dev near
  link set near up
  link set far up
  route add default via 192.0.2.129
`;

const SLIRP = `mkfifo "$0"; unshare --net sh -c 'echo > "$0"; until ip route | grep -q default; do sleep 0.02; done; exec "$@"' "$0" "$@" &
  inside=$!; read -r _ < "$0"; rm "$0"
  slirp4netns --configure --mtu 65520 $inside tap0 >/dev/null 2>&1 & slirp=$!
  wait $inside; status=$?; kill $slirp; exit $status`;

const underRun = (command) => [process.execPath, CLI, "run", "--quiet", "--allow-private", ORIGIN, "--", ...command];
const PEERS = {
  "no sandbox": (command) => command,
  slirp4netns: (command) => ["sh", "-c", SLIRP, join(folder, "started"), ...command],
  pasta: (command) => [
    "pasta",
    "--quiet",
    "--foreground",
    "--config-net",
    "--runas",
    "0",
    "-t",
    "none",
    "-u",
    "none",
    "--",
    ...command,
  ],
};

/** Runs the commands in turns. Gives the median of the number that each prints, and of the ratio of any two. */
async function measure(commands) {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) {
    const figures = {};
    for (const [name, command] of Object.entries(commands)) figures[name] = Number(await output(command));
    rounds.push(figures);
  }
  return {
    ratio: (ours, theirs) => median(rounds.map((figures) => figures[ours] / figures[theirs])),
    list: (scale, unit) =>
      Object.keys(commands)
        .map((name) => `${name} ${Math.round(median(rounds.map((figures) => figures[name])) / scale)} ${unit}`)
        .join(", "),
  };
}

const download = (place, ...flags) => [
  "curl",
  "-fsS",
  "-o",
  "/dev/null",
  "-w",
  "%{speed_download}",
  ...flags,
  `http://${place}/large`,
];
const connections = (way, held = 0) => [process.execPath, CLIENT, way, ORIGIN, String(PORT), String(held)];

async function workingPeers() {
  const peers = [];
  for (const [name, wrap] of Object.entries(PEERS)) {
    const probe = [
      "sh",
      "-c",
      `command -v ${name === "no sandbox" ? "sh" : name} && "$@"`,
      "sh",
      ...wrap(["curl", "-fsSm5", `${ORIGIN}:${PORT}/small`]),
    ];
    if (
      await output(probe).then(
        () => true,
        () => false,
      )
    )
      peers.push([name, wrap]);
    else console.log(`     ${name} does not run here`);
  }
  return (command) => Object.fromEntries(peers.map(([name, wrap]) => [name, wrap(command)]));
}

async function innerTraffic() {
  const script = `"$@" & until curl -s localhost:9090/small >/dev/null; do sleep 0.05; done
    echo; read -r _; curl -fsS -o /dev/null localhost:9090/large; echo; read -r _`;
  const [program, ...args] = underRun(["sh", "-c", script, "sh", ...nginxOn("127.0.0.1:9090")]);
  const run = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  const readSoFar = async () => {
    await once(run.stdout, "data");
    const bytes = Number(await output(["awk", "/^rchar/ { print $2 }", `/proc/${run.pid}/io`]));
    run.stdin.write("\n");
    return bytes;
  };
  const [before, after] = [await readSoFar(), await readSoFar()];
  await once(run, "exit");
  report(
    "bytes that samehost reads, of 1 GiB between two inner processes",
    (after - before) / LARGE_BYTES,
    { atMost: 0.0001 },
    `${after - before} bytes`,
  );
}

// Closed connections would pile up in TIME_WAIT and use up the ports, which slows whatever is measured next.
writeFileSync("/proc/sys/net/ipv4/tcp_max_tw_buckets", "0");
execFileSync("ip", ["-batch", "-"], { input: NETWORK, env });
const [program, ...args] = nginxOn(`${ORIGIN}:${PORT}`);
const nginx = spawn(program, args, { env, stdio: "inherit" });
try {
  await sleep(500);
  const start = await compare(
    () => output(underRun(["true"])),
    () => output([process.execPath, "-e", "0"]),
  );
  report(
    "start-up of `run -- true`, against `node -e 0`",
    start.ratio,
    { atMost: 4.5 },
    `${Math.round(start.oursMs)} ms`,
  );

  const underPeers = await workingPeers();
  const place = `${ORIGIN}:${PORT}`;
  const peerDownloads = underPeers(download(place));
  const bulk = await measure({
    capture: underRun(download(place, "--noproxy", "*")),
    "proxy variables": underRun(download(place, "--proxytunnel")),
    ...peerDownloads,
  });
  if (peerDownloads.slirp4netns)
    report("a download through capture, against slirp4netns", bulk.ratio("capture", "slirp4netns"), { atLeast: 1 });
  report(
    "the same, against the proxy variables",
    bulk.ratio("capture", "proxy variables"),
    { atLeast: 0.9 },
    bulk.list(1e6, "MB/s"),
  );

  const rate = await measure({
    capture: underRun(connections("direct")),
    "with 5,000 open": underRun(connections("direct", 5000)),
    "proxy variables": underRun(connections("tunnel")),
    ...underPeers(connections("direct")),
  });
  report("new connections through capture, against tunnels", rate.ratio("capture", "proxy variables"), {
    atLeast: 0.7,
  });
  // A tenth is left for noise.
  report(
    "the same with 5,000 open, against none",
    rate.ratio("with 5,000 open", "capture"),
    { atLeast: 0.9 },
    rate.list(1, "a second"),
  );
  await innerTraffic();
} finally {
  nginx.kill();
  rmSync(folder, { recursive: true });
}
