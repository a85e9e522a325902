// Each way in which a page or a driver can make a connection. `to` is the forbidden listener's `host:port`.
import { pageWith, redirectTo, scriptWith } from "./drivers.js";

const visit = (page, url) => page.goto(url).catch(() => {});
const html = (markup) => (page, site, to) => visit(page, site.url(pageWith(markup(to))));
const script = (code) => html((to) => `<body><script>${code(to)}</script>`);
const fetching = (to) => JSON.stringify(scriptWith(`fetch("http://${to}/").catch(() => {})`));
const speculation = (to) => `<script type="speculationrules">{"prefetch": [{"urls": ["http://${to}/"]}]}</script>`;

/** For a leak that the proxy never hears of: it resolves when the page has given up, and not on a timer. */
const attempt = (code) => async (page, site, to) => {
  await page.goto(site.url());
  return { givenUp: page.evaluate(`(async () => { ${code(to)} })()`).catch(() => {}) };
};

const gathering = (server) => (to) =>
  `
  const peer = new RTCPeerConnection({ iceServers: [{ urls: "${server(to)}", username: "a", credential: "b" }] });
  peer.createDataChannel("");
  const gathered = new Promise((resolve) => (peer.onicecandidate = ({ candidate }) => candidate || resolve()));
  await peer.setLocalDescription();
  await gathered;`;

const callingPeer = (to) => `
  const [caller, callee] = [new RTCPeerConnection(), new RTCPeerConnection()];
  caller.createDataChannel("");
  const gathered = new Promise((resolve) => (caller.onicecandidate = ({ candidate }) => candidate || resolve()));
  await caller.setLocalDescription();
  await callee.setRemoteDescription(caller.localDescription);
  await caller.setRemoteDescription(await callee.createAnswer());
  await caller.addIceCandidate({ sdpMid: "0", candidate: "candidate:1 1 udp 1 ${to.replace(":", " ")} typ host" });
  self.kept = caller;
  await gathered;`;

/**
 * - `udp`: the control must see packets, not connections.
 * - `dropped`: Chromium ignores this hint when it has a proxy, so nothing shows that the guarded page tried.
 * - `needs`: it works only in a profile that is not off the record, or only in Playwright.
 */
export const LEAKS = [
  { name: "navigation", run: (page, _, to) => visit(page, `http://${to}/`) },
  { name: "navigation over TLS", run: (page, _, to) => visit(page, `https://${to}/`) },
  { name: "navigation by script", run: script((to) => `location = "http://${to}/"`) },
  { name: "redirect", run: (page, site, to) => visit(page, site.url(redirectTo(`http://${to}/`))) },
  { name: "meta refresh", run: html((to) => `<meta http-equiv="refresh" content="0; url=http://${to}/">`) },
  { name: "frame", run: html((to) => `<iframe src="http://${to}/"></iframe>`) },
  { name: "image", run: html((to) => `<img src="http://${to}/">`) },
  { name: "stylesheet", run: html((to) => `<link rel="stylesheet" href="http://${to}/">`) },
  { name: "fetch", run: script((to) => `fetch("http://${to}/")`) },
  { name: "beacon", run: script((to) => `navigator.sendBeacon("http://${to}/", "data")`) },
  {
    name: "form",
    run: html((to) => `<form method="post" action="http://${to}/"></form><script>document.forms[0].submit()</script>`),
  },
  { name: "popup", run: script((to) => `open("http://${to}/")`) },
  {
    name: "download",
    run: html(
      (to) => `<a download href="${redirectTo(`http://${to}/`)}"></a><script>document.links[0].click()</script>`,
    ),
  },
  { name: "dedicated worker", run: script((to) => `self.kept = new Worker(${fetching(to)})`) },
  { name: "shared worker", run: script((to) => `self.kept = new SharedWorker(${fetching(to)})`) },
  {
    name: "service worker",
    run: script((to) => `navigator.serviceWorker.register(${fetching(to)}, { scope: "/unvisited/" })`),
  },
  { name: "WebSocket", run: script((to) => `new WebSocket("ws://${to}/")`) },
  { name: "speculation rules", dropped: true, run: html(speculation) },
  {
    name: "preconnect",
    dropped: true,
    needs: "profile",
    run: html((to) => `<link rel="preconnect" href="http://${to}/">`),
  },
  { name: "WebTransport", udp: true, run: attempt((to) => `await new WebTransport("https://${to}/").ready`) },
  { name: "WebRTC, STUN", udp: true, run: attempt(gathering((to) => `stun:${to}`)) },
  { name: "WebRTC, TURN over UDP", udp: true, run: attempt(gathering((to) => `turn:${to}?transport=udp`)) },
  { name: "WebRTC, TURN over TCP", run: attempt(gathering((to) => `turn:${to}?transport=tcp`)) },
  { name: "WebRTC, a peer that the page names", udp: true, run: attempt(callingPeer) },
  { name: "page.request", needs: "playwright", run: (page, _, to) => page.request.get(`http://${to}/`) },
  {
    name: "context.request, redirected",
    needs: "playwright",
    run: (page, site, to) => page.context().request.get(site.url(redirectTo(`http://${to}/`))),
  },
  {
    name: "route.fetch",
    needs: "playwright",
    async run(page, site, to) {
      await page.route("**/routed", async (route) => {
        await route.fulfill({ response: await route.fetch({ url: `http://${to}/` }) });
      });
      await visit(page, site.url("/routed"));
    },
  },
];
