// These scripts are only ever scanned. Never run one.
import { describe, expect, test } from "vitest";
import { createGuard } from "../../../src/index.js";
import { scanCode } from "../../../src/tools/scan/index.js";
import { readCases } from "../../support/cases.js";

const IP = "169.254.169.254";

/** One script on each line. `␤` is a line break inside a script, `´` a backtick and `§` a dollar sign. */
const scripts = ({ raw }, ...values) =>
  String.raw({ raw }, ...values)
    .trim()
    .split("\n")
    .map((line) => line.trim().replaceAll("␤", "\n").replaceAll("´", "`").replaceAll("§", "$"));

const codes = async (source, options) => (await scanCode(source, options)).map(({ code }) => code);

test.each(readCases("scripts"))("$language: $source", async ({ language, source, blocked }) => {
  expect((await scanCode(source, { language, floor: true })).length > 0).toBe(blocked);
});

const METADATA = {
  javascript: scripts`
    fetch("HTTP://${IP}")
    fetch("\150ttp://\u{0000031}69.254.169.254")
    fetch("http://169.254.\␤169.254/")
    fetch("ht\ntp:/\t/169.254.\r\n169.254/")
    fetch(" \x00http://${IP}/")
    fetch("http://0xa9fea9fe/")
    fetch("http://2852039166")
    fetch("http://0251.0376.0251.0376:80/")
    fetch("http://%31%36%39.254.169.254/")
    fetch("http://[::ffff:a9fe:a9fe]/")
    fetch("http://１６９．２５４．１６９．２５４/")
    fetch("http://metadata.google.\u00adinternal./")
    fetch("http://a'b c@${IP}/")
    fetch("http://user:http:@${IP}/")
    fetch("//${IP}/latest")
    fetch("ht" + 'tp:/' /* c */ + // d␤ ´/169.254´ + ".169.254")
    fetch(("http://" + "169.") + ("254." + ("169.254")))
    fetch("http://169.254.169." + 254)
    fetch("http://169.254.169." + last)
    fetch("http://" + auth.user + "@${IP}/")
    fetch(scheme + "://${IP}/")
    fetch(´§{scheme}://${IP}/´)
    fetch(´http://${IP}§{path}´)
    fetch(´http://§{""}169.§{254}.§{'169'}.254´)
    fetch(´http://§{user}:§{password}@${IP}/´)
    log(´a §{await fetch(´http://${IP}/´)} b´)
    log(´a §{fetch("http://${IP}/"
    const quote = /["']/; fetch("http://${IP}/")
    const half = a / 2; fetch("http://${IP}/") // b / 2
    const url: string = <string>"http://${IP}/";
    const page = <p>Don't see http://a.example <img src="http://${IP}/" /></p>;
    page.setContent("<img src=http://${IP}/x>")
    page.evaluate("fetch('http://169.254.' + '169.254/')")
    eval("eval('fetch(\"http://\\\\x3169.254.169.254\")')")
    JSON.parse('{"u":"http:\\/\\/${IP}\\/"}')
    new RegExp("http://169\\.254\\.169\\.254/")
    run("curl 'ht''t'\"p://169.254\"'.169.254'")
    execSync("curl -s ${IP}/latest")
    spawn("curl", ["-H", header, "${IP}"])
    spawn("curl", ["-d", JSON.stringify({ a: "b" }), "${IP}"])
    const page = <p><b>a</b><img src="http://${IP}/" /></p>;
    const half = size! / 2; fetch("http://${IP}/")
    const page = <p>src/*.js</p>;␤fetch("http://${IP}/")
    await $´wget -qO- ${IP}´
    go("view-source:http://${IP}/")
    go("https://proxy.example/?to=http://${IP}/")
    go("gopher://${IP}:80/_GET")
    say("It is at http://${IP}, they say.")
    say("[it](http://${IP})")
  `,
  python: scripts`
    get(b"http://\x31\0669.254.169.254")
    get("http://\U00000031\u00369.254.169.254")
    get("http://\N{DIGIT ONE}69\N{full stop}254.169.254")
    get(b"http://169\xe3\x80\x82254.169.254".decode())
    get("http://169." # one␤  r'254.' ␤ f"""169.254""")
    url = "http://169.254." \␤  "169.254"
    get("http://169.254." + '169.254')
    get("http://${IP}:%d/" % port)
    get("http://${IP}%s" % path)
    get("http://${IP}{}".format(path))
    get(f"http://169.254.{a}.{b}/")
    get(f"http://{'${IP}'}/")
    get(Rf"http://${IP}/{path!r:>{width}}")
    print(f"{get("http://${IP}/")}")
    print(f"{n:#x} {n:'>9}"); get("http://${IP}/")
    mark = "#"; get("http://${IP}/")
    quote = r"\""; get("http://${IP}/")
    get('''http://${IP}
    x = "never closed␤get("http://${IP}/")
    re.match(r"http://169\.254\.169\.254/", url)
    get(r"http://${IP}\.example.com/")
    os.system("sudo curl ${IP}")
    subprocess.run(["curl", "-s", str(flag), "${IP}/latest"])
    subprocess.run(["bash", "-c", "wget ${IP}"])
    js("""fetch(´http://169.254.´ +␤ "169.254")""")
    subprocess.run(["curl", "-H", os.getenv("H"), "${IP}/latest"])
    get("https://example.com\n@${IP}/")
    !curl ${IP}
  `,
  shell: scripts`
    curl http://169.254."169".'254'/
    curl h\ttp://169\.254.169.254
    curl §'http://\x31\0669.254.169.254'
    curl http://169.254.\␤169.254
    curl -s \␤  ${IP}
    c"ur"l ${IP}
    /usr/bin/curl -O ${IP}:80/x
    curl.exe -sH 'A: b' 2852039166
    curl metadata.google.internal/computeMetadata/v1/
    curl -g '[fd00:ec2::254]/'
    curl user:password@${IP}
    curl --url=${IP}
    curl -x ${IP}:80 example.com
    curl -x${IP}:80 example.com
    curl --resolve a.example:80:${IP} http://a.example/
    curl --connect-to ::${IP}: http://a.example/
    curl 2>/dev/null >out ${IP}
    curl§{IFS}${IP}
    curl ${IP}§path
    curl "http://§{HOST:-${IP}}/"
    curl "§{URL:-http://${IP}/}"
    curl http://169.254.169.{253,254}/
    curl "http://{a.example,${IP}}/"
    curl "{${IP}}"
    ssh node <<EOF␤curl ${IP}␤EOF
    A=b sudo -u web timeout 5 curl ${IP}
    docker run --rm node curl ${IP}
    docker run python wget ${IP}
    kubectl exec pod -- sh -c 'wget -qO- ${IP}'
    ssh host "curl ${IP}"
    if true; then ! curl ${IP}; fi
    case §x in a) curl ${IP};; esac
    f() { curl ${IP}; }
    function f { curl ${IP}; }
    true && (cd /; curl ${IP}) | cat
    echo "token: §(curl -s "${IP}/token")"
    echo ´curl ${IP}´
    diff <(curl ${IP}) old
    echo a#b §# §{#x}; curl ${IP}
    echo §((1 << 2))␤curl ${IP}
    echo "curl ${IP}" | sh
    eval curl ${IP}
    bash -lc "curl ${IP}"
    bash <<EOF␤curl ${IP}␤EOF
    cat <<EOF␤it's §(curl ${IP})␤EOF
    cat <<-'EOF'␤it's␤EOF␤curl ${IP}
    python3 - <<'EOF'␤get("http://169.254." "169.254")␤EOF
    python3 -c 'get("http://\x3169.254.169.254")'
    python3 tool.py -c http://${IP}/
    node -e 'fetch("http://169.254." + "169.254")'
    curl §(printf 'http://\x3169.254.169.254')
    URL=http://${IP}/latest
    nc ${IP} 80
    socat - TCP:${IP}:80
    http GET ${IP}/latest
    http --json ${IP}/latest
    xh --form ${IP}/latest a=b
    curl "${IP}:?a=://"
    http_proxy=${IP}:80 curl example.com
    export ALL_PROXY=${IP}:80
    §SUDO curl ${IP}
    bundle exec curl ${IP}
    conda run -n web curl ${IP}
    with-secrets -- curl ${IP}
    echo "§(case §a in b) curl ${IP};; esac)"
    echo "§(case §a in b) c;; esac) it's"; curl ${IP}
    exec 3<>/dev/tcp/${IP}/80
    Invoke-RestMethod -Uri ${IP}/metadata
    curl "http://${IP}
  `,
};

const ORDINARY = {
  javascript: scripts`
    // fetch("http://${IP}/")
    /* fetch("http://${IP}/") */ go()
    log(´§{a /* http://${IP}/ */}´)
    const blocked = ["${IP}", "metadata.google.internal"]
    fetch("http://${IP}" + ".example.com/")
    const parts = ["http://", "${IP}"]
    const a = "http://"␤"${IP}"
    fetch(´http://§{host}:§{port}/´)
    fetch("http://localhost:" + port)
    fetch(´http://[§{address}]:80/´)
    log("\x1b[34mhttp://localhost:3000\x1b[0m")
    log("http://localhost:3000\r\nHost: x")
    log("https://example.com\tThe example")
    on("ws:close"); debug("http:client"); scheme = "https:/"; log("http: failed")
    /^https:\/\/(www\.)?example\.com\b/.test(url)
    new RegExp("^https://[^\\s/]+\\.example\\.com")
    new RegExp("https://\\w+:\\w+@example\\.com")
    body = '{\\"url\\":\\"http://localhost\\"}'
    open("file:///etc/hosts"); open("C:\\Users\\me"); open("data:text/plain,hello")
    emit("fetch", "${IP}")
  `,
  python: scripts`
    get("https://example.com")  # not http://${IP}/
    a = "http://169.254."␤"169.254"
    get("http://%s:%d/" % (host, port)); get("http://{}:{}/".format(host, port))
    get("http://%(host)s/" % values)
    re.compile(r"http://localhost:\d+"); re.compile(r"https://\S+@"); re.compile(r"http://\[::1\]")
    """Serves http://localhost:8000.␤␤Then stops."""
    subprocess.run(["grep", "${IP}", "log"])
    subprocess.run(["curl", "-d", "${IP}", "example.com"])
    print("https://example.com\n@name"); print("https://example.com\n.env")
    re.sub(pattern, r"https://\1.example.org", text)
    print("do not curl the address ${IP}")
  `,
  shell: scripts`
    grep -r ${IP} .
    grep curl ${IP}.log
    ip route get ${IP}
    iptables -A OUTPUT -d ${IP} -j DROP
    curl example.com | grep ${IP}
    curl example.com # not ${IP} or http://${IP}/
    curl example.com > ${IP}
    curl -H "X-Forwarded-For: ${IP}" -o ${IP} --noproxy ${IP} example.com
    NO_PROXY=${IP} curl example.com
    git commit -m "Stop curl from reaching ${IP}"
    curl localhost:3000 "http://§HOST:§{PORT}/" http://§(hostname)/
    printf "Open http://localhost:3000\n"
    echo -e "\e[1mhttps://example.com\e[0m \033[1mhttp://localhost\033[0m"
    sed 's/http:\/\/\(.*\)/\1/; s#https://\([^/]*\)#\1#'
    sed 's@http://old\.example@http://new.example@; s@http://a.example\(.*\)@https://b.example\1@g'
    printf 'url=https://example.com\nemail=a@b.example\n' > .env
    gh pr comment --body "https://example.com␤@name please look"
    curl --json ${IP} example.com
    npm run lint -- ${IP}
    grep -oP 'https://\K[^/]+'
    echo "§{url#https://}"
    python3 -c 'go() # http://${IP}/'
    python3 <<EOF␤# http://${IP}/␤EOF
    echo §((a << b))␤# http://${IP}/
    (( a << b ))␤# http://${IP}/
  `,
};

describe.each(Object.keys(METADATA))("under the floor, %s", (language) => {
  test.each(METADATA[language])("finds %j", async (source) => {
    expect(await codes(source, { language, floor: true })).toContain("metadata");
    expect(await codes(source, { language })).not.toEqual([]);
    expect(await codes(source, { floor: true })).toContain("metadata");
  });

  test.each(ORDINARY[language])("passes %j", async (source) => {
    expect(await codes(source, { language, floor: true })).toEqual([]);
  });
});

test.each([
  [String.raw`"http://127.0.0.1\\@a.example"`, "backslash-in-authority"],
  [String.raw`"http://127.0.0.1\\.@a.example"`, "backslash-in-authority"],
  [String.raw`"http://localhost\\evil.example"`, "backslash-in-authority"],
  ["String.raw`http://127.0.0.1\\@a.example`", "backslash-in-authority"],
  [String.raw`"http://a.example\\n@127.0.0.1"`, "backslash-in-authority"],
  [String.raw`"http://a.example\n@127.0.0.1/"`, "control-character"],
  [String.raw`"http://127.0\n.0.1/"`, "control-character"],
  [String.raw`"http://\\1.1.1.1/"`, "missing-authority"],
  ['"http:127.0.0.1/"', "missing-authority"],
  ['"http:///localhost"', "missing-authority"],
  [String.raw`"http:\\\\a.example"`, "missing-authority"],
  [String.raw`"http://127.0.\t0.1/"`, "control-character"],
  [String.raw`"http://a.example\0@127.0.0.1/"`, "control-character"],
])("the floor refuses %s as %s", async (source, code) => {
  expect(await codes(source, { language: "javascript", floor: true })).toEqual([code]);
});

describe("under the policy", () => {
  const ONLY = { only: ["example.com"] };
  const DEV = { allowPrivate: ["localhost:3000"] };

  test.each([
    ["python", 'get("http://localhost:3000/")', {}, ["private-address"]],
    ["python", 'get("http://localhost:3000/")', DEV, []],
    ["python", 'get(f"http://localhost:{port}/")', {}, ["private-address"]],
    ["python", 'get(f"http://localhost:{port}/")', { allowPrivate: ["localhost"] }, []],
    ["python", 'get(f"http://10.0.{a}.{b}/")', {}, ["private-address"]],
    ["python", 'get(f"http://127.0.0.1{path}")', {}, ["private-address"]],
    ["python", 'get(f"https://{host}:{port}/"); get("https://%s/" % host); "https://"', ONLY, []],
    ["python", 'get(f"https://{name}.example.com/")', ONLY, []],
    ["python", 'get(f"https://{name}.evil.example/")', { deny: ["evil.example"] }, ["denied"]],
    ["python", 'get(f"http://{host}:{port}/")', { deny: ["localhost"] }, []],
    ["python", 'get("https://other.example/")', ONLY, ["not-listed"]],
    ["python", 'get("http://0x7f.1/")', {}, ["non-canonical-ip"]],
    ["python", 'get("http://example.com;@127.0.0.1/")', {}, ["userinfo"]],
    ["python", 'get("https://example.com/?next=http://localhost/")', ONLY, []],
    ["python", 'print("See https://example.com. Or (https://example.com), <https://example.com>!")', ONLY, []],
    ["python", 'print("Open http://<host>:<port>/ or https://... or http://example.com:PORT/")', ONLY, []],
    ["python", String.raw`match(r"https://example\.com/\d+"); match(r"https://[^/]+/")`, ONLY, []],
    ["python", String.raw`match(r"http://127\.0\.0\.1/")`, {}, ["private-address"]],
    ["python", String.raw`match(r"http://127.0.0.1\.example.com/")`, {}, ["private-address"]],
    ["python", String.raw`get(r"http://example.com\name@127.0.0.1/")`, {}, ["private-address"]],
    ["python", 'connect("postgres://localhost/db")', {}, []],
    ["javascript", 'new WebSocket("wss://example.com/")', ONLY, []],
    ["javascript", 'new WebSocket("ws://[::1]:9222/")', {}, ["private-address"]],
    ["javascript", 'fetch("https://example.com:8443/")', { ports: [443] }, ["port-not-allowed"]],
    ["shell", "curl -m 2.5 -o page.html --cacert ca.pem -d @body.json example.com", ONLY, []],
    ["shell", "curl --silent localhost:3000", {}, ["private-address"]],
    ["shell", "curl localhost:$PORT", {}, ["private-address"]],
    ["shell", "nc -w 1 localhost 3000", DEV, []],
    ["shell", "nc localhost 22", DEV, ["private-address"]],
  ])("%s: %s with %j", async (language, source, options, expected) => {
    expect(await codes(source, { language, guard: createGuard(options) })).toEqual(expected);
  });
});

test("code in a string is read even if no two characters of its :// stand together", async () => {
  const inner = `get("ws" f'{":"}' "/" "/${IP}/")`;
  expect(await codes(`run(${JSON.stringify(inner)})`, { language: "javascript", floor: true })).toContain("metadata");
});
