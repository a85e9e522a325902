// What the scan knows of the programs that a command may name.

export interface Client {
  /** The short options whose value is no destination. */
  readonly dataLetters: string;
  /** Whether its name is also an everyday word, so that it counts only where the text is surely a command. */
  readonly isWord?: boolean;
  /** Whether `--json` and `--form` stand alone, where curl's take a value. */
  readonly hasFormatSwitches?: boolean;
  /** Whether a port follows the host as an argument of its own. */
  readonly takesPort?: boolean;
  /** Whether its arguments are too varied to hold against more than the floor. */
  readonly floorOnly?: boolean;
}

const each = (names: string, client: Client) => names.split(" ").map((name) => [name, client] as const);

export const CLIENTS: ReadonlyMap<string, Client> = new Map([
  ...each("curl curlie", { dataLetters: "AbcCdDeEFHKmorTuUwXyYz" }),
  ...each("wget wget2", { dataLetters: "aADiIlOoPQRtTUwX" }),
  ...each("aria2c axel", { dataLetters: "dioU" }),
  ...each("xh xhs httpie", { dataLetters: "ao", hasFormatSwitches: true }),
  ...each("http https", { dataLetters: "ao", hasFormatSwitches: true, isWord: true }),
  ...each("lynx w3m elinks lwp-request websocat wscat grpcurl", { dataLetters: "aoH" }),
  ...each("fetch links", { dataLetters: "ao", isWord: true }),
  ...each("iwr irm invoke-webrequest invoke-restmethod", { dataLetters: "", floorOnly: true }),
  ...each("nc ncat netcat telnet", { dataLetters: "ipqsw", takesPort: true }),
  ...each("socat nmap ping ping6 traceroute openssl", { dataLetters: "", floorOnly: true }),
  ...each("ftp", { dataLetters: "", floorOnly: true, isWord: true }),
]);

const distinctNames = [...CLIENTS].filter(([, { isWord }]) => !isWord).map(([name]) => name);

/** Whether text might be a command that reaches a host with no scheme. */
export const MENTIONS_CLIENT = new RegExp(String.raw`\b(?:${distinctNames.join("|")})\b|/dev/(?:tcp|udp)/`, "i");

/** What may stand before a program's name: the commonest wrappers, assignments, and its folder. */
const LEAD_IN = String.raw`(?:(?:sudo|env|exec|nohup|time|timeout \d+\w?|\w+=[^\s;&|(]*) ){0,8}(?:/[\w/]*/)?`;

const INTERPRETERS = String.raw`python[\d.]*|node|bun|deno|perl|ruby|php|(?:ba|da|z)?sh`;

/** Whether a line of the text starts such a command, or an interpreter, which can be any client. */
export const STARTS_CLIENT = new RegExp(
  String.raw`(?:^|[\n;&|(])[ \t]*${LEAD_IN}(?:${distinctNames.join("|")}|${INTERPRETERS})[ \t]`,
);

/** The long options of those clients whose value is no destination. */
export const DATA_OPTION =
  /^--(?:data(?:-\w+)?|json|form(?:-string)?|(?:post|body)-(?:data|file)|(?:proxy-)?(?:header|user)|password|user-agent|referer|cookie(?:-jar)?|(?:load|save)-cookies|output(?:-\w+)?|dump-header|write-out|upload-file|input-file|directory-prefix|dir|out|config|noproxy|request|(?:ca-?)?cert(?:ificate)?|key|unix-socket|max-\w+|limit-rate|range|tries|wait|(?:connect-)?timeout|retry(?:-delay|-max-time)?|url-query|stderr|trace(?:-ascii)?)$/;

/** Programs that run another, which is named somewhere among their arguments. */
export const WRAPPERS: ReadonlySet<string> = new Set(
  `sudo doas su runuser env exec eval command builtin time timeout nohup nice ionice setsid stdbuf watch xargs parallel
  find flock chroot unshare nsenter ip strace busybox ssh docker podman nerdctl kubectl oc lxc proxychains proxychains4
  gtimeout sshpass torsocks retry npx uv uvx poetry pipenv wsl cmd powershell pwsh samehost`.split(/\s+/),
);

/** Words after which any program may name another, as in `bundle exec`, `conda run` and `op run --`. */
export const HANDOVERS: ReadonlySet<string> = new Set(["exec", "run", "--"]);

/** Words after which the command is yet to come. */
export const SHELL_KEYWORDS: ReadonlySet<string> = new Set("if then elif else while until do ! { coproc".split(" "));
