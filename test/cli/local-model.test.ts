// Real node-llama-cpp, on a model file whose weights are a script, from a hub on a loopback port.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listen, serveHub } from "../models/local/hub.js";
import { writeTinyGguf } from "../models/local/tiny-gguf.js";
import { NO_MODEL, needsPython, printedCommands, project } from "./support.js";

test("with no model set, run downloads the local one, and its printed command goes on with it", async () => {
  const p = await project();
  const hub = await serveHub(readFileSync(writeTinyGguf(join(p.dir, "tiny.gguf"), { "\n": "Hello" })));
  const env = { ...NO_MODEL, HF_ENDPOINT: hub.url };
  const first = await p.run(["run", "go", "--token-budget", "1"], { env });
  expect(first.stderr).toMatch(/^Using the local model .* small and slow.*ARK_API_KEY.*\n.*Downloading: 100%/s);
  expect(first.code).toBe(1);

  const downloads = hub.requests.length;
  const second = await p.shell(`${printedCommands(first.stderr, "resume")[0]} --token-budget 99999`, { env });
  expect(second).toMatchObject({ code: 0, stdout: "Hello\n" });
  expect(hub.requests).toHaveLength(downloads);
}, 180_000);

test("a download that is refused ends in one line of error, and starts no run", async () => {
  const p = await project();
  const { url } = await listen((_request, response) => response.writeHead(403).end());
  const { code, stderr } = await p.run(["run", "go"], { env: { ...NO_MODEL, HF_ENDPOINT: url } });
  expect(stderr).toMatch(
    /^Using the local model .*\n.*refuses Qwen3-4B.*\nerror: Cannot download .*403.*ARK_API_KEY\.\n$/,
  );
  expect(code).toBe(2);
  expect(await p.json(["runs"])).toEqual([]);
});

test("a terminal gets a progress bar, and Ctrl-C ends the download", async (context) => {
  needsPython(context);
  const p = await project();
  const send = (response, body) => response.write(body.subarray(0, body.length / 2));
  const hub = await serveHub(Buffer.alloc(2_000, "GGUF"), { send });
  const terminal = p.terminal(["chat", "--model", "local"], { env: { HF_ENDPOINT: hub.url } });
  await terminal.sees("Downloading [############------------] 50% of 2 kB");
  terminal.type("\x03");
  expect(await terminal.done).toMatchObject({ code: 130, stdout: expect.not.stringContaining("error") });
});
