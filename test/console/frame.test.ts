import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../server/support.js";
import { picture } from "../toolkit/documents-support.js";
import { choose, filesPage, framed, putFiles } from "./panel-support.js";
import { button, eventually, shows, useBrowser } from "./support.js";

useBrowser();

/** A server on this machine that notes every connection, request and datagram. */
async function listener() {
  const seen = new Set<string>();
  const server = createServer((request, response) => {
    seen.add(request.url!.slice(1).replace(/\?.*/, ""));
    // A page stays where it is after this answer, so one page can try every way.
    response.writeHead(204).end();
  });
  server.on("connection", () => seen.add("connection")).listen(0, "127.0.0.1");
  const udp = createSocket("udp4", () => seen.add("webrtc")).bind(0, "127.0.0.1");
  await Promise.all([once(server, "listening"), once(udp, "listening")]);
  onTestFinished(() => {
    udp.close();
    server.close().closeAllConnections();
  });
  return { seen, url: `http://127.0.0.1:${(server.address() as any).port}`, udpPort: udp.address().port };
}

/** Each way of reaching an address, as a script. */
function waysTo(url) {
  const add = (html) => `document.body.insertAdjacentHTML("beforeend", ${JSON.stringify(html)})`;
  return {
    fetch: `await fetch("${url}/fetch", { mode: "no-cors" })`,
    xhr: `const request = new XMLHttpRequest(); request.open("GET", "${url}/xhr"); request.send()`,
    beacon: `navigator.sendBeacon("${url}/beacon")`,
    events: `new EventSource("${url}/events")`,
    socket: `new WebSocket("${url.replace("http", "ws")}/socket")`,
    worker: `new Worker(window.URL.createObjectURL(new Blob(['fetch("${url}/worker", { mode: "no-cors" })'])))`,
    module: `await import("${url}/module")`,
    image: add(`<img src="${url}/image">`),
    video: add(`<video src="${url}/video" autoplay></video>`),
    style: add(`<link rel="stylesheet" href="${url}/style">`),
    background: add(`<p style="background: url(${url}/background)">a</p>`),
    font: `await new FontFace("a", "url(${url}/font)").load()`,
    prefetch: add(`<link rel="prefetch" href="${url}/prefetch">`),
    frame: add(`<iframe src="${url}/frame"></iframe>`),
    object: add(`<object data="${url}/object"></object>`),
    popup: `window.open("${url}/popup")`,
    top: `top.location = "${url}/top"`,
    parent: `parent.location = "${url}/parent"`,
    form: `${add(`<form method="post" action="${url}/form"></form>`)}; document.forms[0].submit()`,
    link: `Object.assign(document.createElement("a"), { href: "${url}/link" }).click()`,
    refresh: add(`<meta http-equiv="refresh" content="0; url=${url}/refresh">`),
    location: `location = "${url}/location"`,
  };
}

/** Runs the script when its button is pressed, since some ways need a person's click. */
function pageWith(scripts) {
  const buttons = Object.entries<string>(scripts).map(([name, script]) => {
    const handler = `(async () => { ${script} })().catch(() => {})`.replaceAll("&", "&amp;").replaceAll('"', "&quot;");
    return `<button onclick="${handler}; console.info('tried ${name}')">${name}</button>`;
  });
  return `<!doctype html><body>${buttons.join("")}`;
}

/** The pages here break the policy on purpose. */
function allowFaults(page) {
  for (const event of ["console", "request", "pageerror"]) page.removeAllListeners(event);
}

test("a page runs with its styles, scripts, data and pictures", async () => {
  const page = await filesPage({
    "site/index.html": `<!doctype html><link rel="stylesheet" href="a.css"><h1>销售</h1><img src="../dot.png">
      <form><button>Add</button></form><a href="#end">Down</a> <a href="other.html">Away</a><p id="end"></p>
      <script type="module" src="js/app.js"></script>`,
    "site/a.css": "h1 { color: rgb(1, 2, 3) }",
    "site/js/app.js": `import { unit } from "./unit.js";
      const { sum } = await (await fetch("data.json")).json();
      localStorage.setItem("sum", sum);
      end.textContent = localStorage.getItem("sum") + unit;
      document.forms[0].onsubmit = (event) => { event.preventDefault(); end.textContent = "added " + location.hash };`,
    "site/js/unit.js": `export const unit = " 元";`,
    "site/data.json": `{ "sum": 42 }`,
    "dot.png": picture(7, 7),
  });
  page.removeAllListeners("request");
  await choose(page, "index.html");
  const inner = framed(page);
  await shows(inner, "42 元");
  expect(await inner.locator("h1").evaluate((heading) => getComputedStyle(heading).color)).toBe("rgb(1, 2, 3)");
  expect(await inner.locator("img").evaluate((image) => image.naturalWidth)).toBe(7);
  for (const name of ["Away", "Down", "Add"]) await inner.getByText(name).click();
  await shows(inner, "added #end");
  await button(page, "Source").click();
  await shows(page.locator(".hljs-name"), "link");
});

/** After these, an error may stand in the page's place. */
const LEAVING = ["form", "link", "refresh", "location"];

async function tryEach(page, file, names) {
  await choose(page, file);
  for (const name of names) {
    const tried = page.waitForEvent("console", (message) => message.text() === `tried ${name}`);
    await button(framed(page), name).click();
    await tried;
    if (!LEAVING.includes(name)) continue;
    await button(page, "Close").click();
    await choose(page, file);
  }
}

async function openOutside(page, html) {
  const other = await page.context().newPage();
  await other.goto(await listen((_, response) => response.setHeader("content-type", "text/html").end(html)));
  return other;
}

test("a page reaches neither the network nor the console's origin, by ways that all work outside the frame", async () => {
  const [outside, control] = [await listener(), await listener()];
  const asked: string[] = [];
  const authenticate = ({ url }) => {
    asked.push(url);
    return { tenant: "default", user: "host", roles: ["admin"] };
  };
  const ways = waysTo(outside.url);
  const files = (origin) => ({ "away.html": pageWith(ways), "home.html": pageWith(waysTo(`${origin}/v1/runs`)) });
  const page = await filesPage(files, { server: { authenticate } });
  allowFaults(page);
  const address = page.url();
  await tryEach(page, "away.html", Object.keys(ways));
  await tryEach(page, "home.html", Object.keys(ways));
  expect([page.url(), page.context().pages().length]).toEqual([address, 1]);

  // By the time that these have arrived, any from the frame would have too.
  const other = await openOutside(page, pageWith(waysTo(control.url)));
  for (const name of Object.keys(ways)) {
    await button(other, name).click({ noWaitAfter: true });
    await eventually(() => [...control.seen]).toContain(name);
  }
  expect([[...outside.seen], asked.filter((url) => /runs\/[a-z]+\b/.test(url))]).toEqual([[], []]);
});

test("a page sends nothing over WebRTC, which no content security policy governs", async () => {
  const [outside, control] = [await listener(), await listener()];
  const calling = ({ udpPort }) => `<iframe srcdoc='<script>
    const iceServers = [{ urls: "turn:127.0.0.1:${udpPort}", username: "a", credential: "b" }];
    const peer = new RTCPeerConnection({ iceTransportPolicy: "relay", iceServers });
    peer.onicegatheringstatechange = () => peer.iceGatheringState === "complete" && console.info("ended");
    peer.createDataChannel("a");
    peer.setLocalDescription();
  </script>'></iframe>`;
  const page = await filesPage({ "a.html": calling(outside) });
  allowFaults(page);
  // Chromium may refuse it by ending the frame's process.
  const ended = new Promise((resolve) => {
    page.on("crash", resolve).on("console", (message) => message.text() === "ended" && resolve(message));
  });
  await choose(page, "a.html");
  await ended;
  await openOutside(page, calling(control));
  await eventually(() => [...control.seen]).toEqual(["webrtc"]);
  expect([...outside.seen]).toEqual([]);
});

test("without the allow-list, a page waits for consent, and still cannot send a request", async () => {
  const outside = await listener();
  const ways = waysTo(outside.url);
  const authenticate = () => ({ tenant: "default", user: "host", roles: ["admin"] });
  const page = await filesPage({ "a.html": pageWith(ways) }, { server: { authenticate } });
  allowFaults(page);
  const { origin, hash } = new URL(page.url());
  const proxy = await listen((asked, response) =>
    get(origin + asked.url, (answer) => {
      const { "connection-allowlist": _, ...headers } = answer.headers;
      answer.pipe(response.writeHead(answer.statusCode!, headers));
    }).on("error", () => response.destroy()),
  );
  await page.goto(`${proxy}/${hash}`);
  await choose(page, "a.html");
  await shows(page, "This browser cannot cut a page off");
  expect(await page.locator("iframe").count()).toBe(0);
  await button(page, "Run the page anyway").click();
  for (const name of ["fetch", "image", "style", "popup", "location"]) await button(framed(page), name).click();
  await eventually(() => page.frames().map((frame) => frame.url())).toContain("chrome-error://chromewebdata/");
  expect([...outside.seen].filter((name) => name !== "connection")).toEqual([]);
  putFiles("s", { "a.html": "<p>Another page</p>" });
  await shows(page, "This browser cannot cut a page off");
  expect(await page.locator("iframe").count()).toBe(0);
});

test("a page has no origin, and reads nothing of the console", async () => {
  const reads = ["top.document", "parent.document", "top.sessionStorage", "document.cookie", "indexedDB.open('a')"];
  const script = reads.map((read) => `try { ${read}; found.push("${read}") } catch {}`).join("\n");
  const page = await filesPage({
    "a.html": `<body><script>const found = [origin]; ${script}; document.body.append("found " + found + ".")</script>`,
  });
  await choose(page, "a.html");
  await shows(framed(page), "found null.");
});
