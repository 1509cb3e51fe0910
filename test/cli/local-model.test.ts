// Real node-llama-cpp, on a model file whose weights are a script, from a hub on a loopback port.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { listen, serveHub } from "../models/local/hub.js";
import { serveCheckpoint, tinyCheckpoint } from "../models/local/tiny-checkpoint.js";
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

test("where the default is refused, the fallback is converted, through a kill -9, and the run names it", async () => {
  const p = await project();
  const stall = (response, body, name) =>
    name === "model-2.safetensors" ? response.write(body.subarray(0, 1_200_000)) : response.end(body);
  const hub = await serveCheckpoint(tinyCheckpoint().files, { repo: "HuggingFaceTB/SmolLM3-3B", send: stall });
  const env = { ...NO_MODEL, HF_ENDPOINT: hub.url };
  const killed = p.start(["run", "go"], { env });
  await vi.waitFor(() => expect(killed.seen.stderr).toMatch(/Downloading: [56]\d%/), 60_000);
  killed.child.kill("SIGKILL");
  const notices = /refuses Qwen3-4B.*SmolLM3-3B.*\nThe model is downloaded once: 4\.\d MB\. .* 1\.\d MB on disk\.\n/;
  expect((await killed.done).stderr).toMatch(notices);

  hub.send = (response, body) => void response.end(body);
  const first = await p.run(["run", "go", "--token-budget", "1"], { env });
  expect(first.stderr).toMatch(/of which 1\.\d MB is left.* local:SmolLM3-3B-Q4_0\n/s);
  const [resume] = printedCommands(first.stderr, "resume");
  expect(resume).toContain("--model local:hf:HuggingFaceTB/SmolLM3-3B");

  hub.requests = [];
  expect(await p.shell(`${resume} --token-budget 99999`, { env })).toMatchObject({ code: 0, stdout: "Hello\n" });
  const later = await p.run(["run", "go", "--token-budget", "1"], { env });
  expect(later.stderr).toMatch(/^Using the local model SmolLM3-3B.* local:SmolLM3-3B-Q4_0\n/s);
  expect(hub.requests).toEqual([]);
}, 180_000);
