import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { readEntries } from "../../src/cli/mcp/entries.js";
import { readServerFile } from "../../src/cli/mcp/file.js";
import { call, inTurn, lastMessage, printedCommands, project } from "../cli/support.js";
import { scratchDir } from "../support/environment.js";
import { until } from "../support/until.js";
import { ASKING_2025, freePort, isAlive, ledger, RAW } from "./support.js";

const entry = (book, rest = {}, env = {}) => ({
  command: process.execPath,
  args: [RAW],
  env: { LEDGER: book.path, ...env },
  ...rest,
});
const file = (servers) => JSON.stringify({ mcpServers: servers });

describe("the command", () => {
  it("waits for an approval, says what a later command lacks, and prints one that works from any folder", async () => {
    const book = ledger();
    const { run, shell, write, dir, server } = await project(inTurn(call("shop_echo", { n: 1 }), "Done."));
    write("mcp.json", file({ shop: entry(book, { include: ["echo"], defaults: { approval: true } }) }));
    const waiting = await run(["run", "Go", "--mcp", "mcp.json", "--store", "runs.db"]);
    expect(waiting.code).toBe(3);
    expect(waiting.stderr).not.toContain("a word on stderr");
    const [runId] = /run_\w+/.exec(waiting.stderr)!;

    const bare = await run(["approve", runId, "--store", "runs.db"]);
    expect(bare).toMatchObject({ code: 2, stderr: expect.stringContaining(`Pass --mcp ${join(dir, "mcp.json")}`) });
    expect(book.calls()).toEqual([]);

    const [approve] = printedCommands(waiting.stdout + waiting.stderr, "approve");
    expect((await shell(approve, { cwd: scratchDir() })).code).toBe(0);
    expect(lastMessage(server.requests[1])).toBe('{"n":1}');
    expect(book.pids().map(isAlive)).toEqual([false, false]);
  });

  it("leaves no server behind when it is killed, and the next process asks about the call", async () => {
    const book = ledger();
    const { start, run, json, write } = await project(inTurn(call("shop_hang", {})));
    write("mcp.json", file({ shop: entry(book, {}, { MODE: "stubborn" }) }));
    const { child, done } = start(["run", "Go", "--mcp", "mcp.json"]);
    await until(() => expect(book.calls()).toEqual(["hang"]));
    child.kill("SIGKILL");
    await done;
    await until(() => expect(book.pids().map(isAlive)).toEqual([false, false]));

    expect(await run(["recover"])).toMatchObject({ code: 2, stderr: expect.stringContaining("Pass --mcp") });
    const { resumed } = await json(["recover", "--mcp", "mcp.json"]);
    expect(resumed).toMatchObject([{ status: "waiting", requests: [{ kind: "outcome", tool: "shop_hang" }] }]);
    expect(book.calls()).toEqual(["hang"]);
  });

  it("gives a config file's servers to its agents, and starts none to read", async () => {
    const book = ledger();
    const { run, write, server } = await project(inTurn(call("echo", { n: 2 }), "Done."));
    write(
      "tsmanus.config.mjs",
      `import { openaiCompatible } from "tsmanus/models";
      const model = openaiCompatible({ baseURL: process.env.LLM_API_URL, model: "mock" });
      export default { agents: [{ name: "own", model }], mcpServers: ${JSON.stringify({ shop: entry(book, { prefix: "" }) })} };`,
    );
    expect((await run(["run", "Go"])).code).toBe(0);
    expect(lastMessage(server.requests[1])).toBe('{"n":2}');
    expect((await run(["runs"])).code).toBe(0);
    expect(book.pids()).toHaveLength(1);
    expect((await run(["doctor"])).stdout).toMatch(/ok +mcp +9 tools from shop/);
  });

  it("goes on without each entry that cannot be used, and says why", async () => {
    const book = ledger();
    const { run, write, server } = await project(inTurn(call("shop_echo", { n: 3 }), "Done."));
    const bad = {
      absent: { command: "no-such-program" },
      secret: { command: "x", env: { KEY: `\${input:key}` } },
      shape: "npx server",
      args: { command: "x", args: "a b" },
      closed: { type: "sse", url: `http://127.0.0.1:${await freePort()}/sse` },
      guard: entry(book, { overrides: { ecko: { approval: true } } }),
      twin: entry(book, { prefix: "shop_" }),
    };
    write("mcp.json", file({ shop: entry(book, { disabledTools: ["die", "gone"] }), ...bad }));
    const { code, stderr } = await run(["run", "Go", "--mcp", "mcp.json"]);
    expect([code, lastMessage(server.requests[1])]).toEqual([0, '{"n":3}']);
    expect([...stderr.matchAll(/Going on without (\w+)\. .*"\1"/g)].map(([, name]) => name)).toEqual(Object.keys(bad));
    expect(stderr).toContain('exclude names "gone"');
    expect(book.pids().map(isAlive)).toEqual([false, false, false]);

    const doctor = await run(["doctor", "--mcp", "mcp.json"]);
    expect([doctor.code, doctor.stdout.match(/FAIL +mcp/g)?.length]).toEqual([1, 7]);
    expect(doctor.stdout).toMatch(/ok +mcp +8 tools from shop\n/);
  });

  it("does not spend an approval while the run's server is down", async () => {
    const book = ledger();
    const { run, json, write } = await project(inTurn(call("shop_echo", {})));
    write("mcp.json", file({ shop: entry(book, { defaults: { approval: true } }) }));
    const { runId } = await json(["run", "Go", "--mcp", "mcp.json"]);
    writeFileSync(`${book.path}.broken`, "");
    expect(await run(["approve", runId, "--mcp", "mcp.json"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/database is gone.*Nothing was changed/s),
    });
    expect(await json(["requests"])).toHaveLength(1);
  });

  it("follows a server's list, and reads its resources", async () => {
    const replies = [call("shop_upgrade", {}), call("shop_fresh", {}), call("books_read_resource", { uri: "x://a" })];
    const { run, write, server } = await project(inTurn(...replies, "Done."));
    write(
      "mcp.json",
      file({ shop: entry(ledger(), { args: [ASKING_2025] }), books: entry(ledger(), {}, { MODE: "library" }) }),
    );
    expect((await run(["run", "Go", "--mcp", "mcp.json"])).code).toBe(0);
    expect(server.requests.slice(2).map(lastMessage)).toEqual(["fresh", expect.stringContaining("名")]);
  });
});

describe("a settings file", () => {
  function read(content, at = "/app/.vscode/mcp.json") {
    const path = join(scratchDir(), "mcp.json");
    writeFileSync(path, content);
    const { entries, warnings } = readEntries(readServerFile(path), at);
    return { servers: entries.map((each: any) => each.options ?? each.problem), warnings };
  }
  const git = '{ "git": { "command": "uvx", "args": ["mcp-server-git"] } }';

  it.each([
    `{ "theme": "dark", "mcpServers": ${git} }`,
    `\uFEFF// mine\r\n{ "mcpServers": ${git}, /* later */ }\r\n`,
    `{ "inputs": [], "servers": ${git} }`,
    `{ "mcp": { "servers": ${git} } }`,
    git,
    file({
      git: {
        type: "stdio",
        command: "uvx",
        args: ["mcp-server-git"],
        env: null,
        url: "",
        headers: {},
        autoApprove: [],
        disabled: false,
      },
      off: { disabled: true },
    }),
  ])("is read from %j", (content) => {
    const servers = [{ name: "git", prefix: "git_", command: "uvx", args: ["mcp-server-git"], cwd: "/app" }];
    expect(read(content)).toEqual({ servers, warnings: [] });
  });

  it("fills in variables, takes other clients' names, and warns of what it ignores", () => {
    vi.stubEnv("SHOP_KEY", "k$&1");
    onTestFinished(() => void vi.unstubAllEnvs());
    const variable = (name) => `\${${name}}`;
    const { servers, warnings } = read(
      file({
        "my shop": {
          serverUrl: variable("NO_SUCH:-http://a/mcp"),
          headers: { Key: variable("env:SHOP_KEY") },
          disabledTools: ["drop"],
          timeout: 90,
          autoApprove: ["drop"],
        },
        b: { command: "~/bin/b", args: ["--port", 80, variable("workspaceFolder")], env: { DEBUG: true }, cwd: "data" },
      }),
    );
    expect(servers).toEqual([
      {
        name: "my shop",
        prefix: "my_shop_",
        url: "http://a/mcp",
        headers: { Key: "k$&1" },
        exclude: ["drop"],
        mayBeStale: ["exclude"],
        defaults: { timeoutMs: 90_000 },
      },
      {
        name: "b",
        prefix: "b_",
        command: `${homedir()}/bin/b`,
        args: ["--port", "80", "/app"],
        env: { DEBUG: "true" },
        cwd: "/app/data",
      },
    ]);
    expect(warnings).toEqual([expect.stringContaining('"autoApprove", which is ignored')]);
  });

  it.each([
    ['{\n"mcpServers": {\n"a": { "command": "x" }\n"b": {} } }', /comma expected on line 4/],
    ['{ "mcpServers": { "a": { "command": "C:\\Users\\me" } } }', /Write each \\ of a path as/],
    [Buffer.from(`\uFEFF${git}`, "utf16le"), /Save it as UTF-8/],
    ['{ "mcpservers": { "a": { "command": "x" } } }', /names no server/],
  ])("is refused as %j", (content, message) => {
    expect(() => read(content)).toThrow(message);
  });

  it.each([
    [{ command: "x", disabled: "true" }, /true or false/],
    [{ command: "x", env: { KEY: `\${NO_SUCH}` } }, /needs \$\{NO_SUCH\}.*\.env/],
    [{ command: "x", env: { KEY: `\${input:key}` } }, /name of an environment variable/],
    [{ command: "x", timeout: "soon" }, /number above 0/],
    [{ url: "http://a", oauth: { redirectUri: "http://0.0.0.0:80" } }, /redirectUri of oauth.*localhost/],
    [{ comand: "x" }, /either a command or a url/],
  ])("loses only the entry %j", (a, message) => {
    expect(read(JSON.stringify({ a, b: { command: "y" } })).servers).toMatchObject([
      expect.stringMatching(message),
      { name: "b" },
    ]);
  });

  it("of Gemini CLI has variables without braces anywhere, milliseconds, and SSE", () => {
    vi.stubEnv("SHOP_KEY", "k1");
    onTestFinished(() => void vi.unstubAllEnvs());
    const a = { type: "sse", url: "http://a/sse?key=$SHOP_KEY", headers: { Key: "$NO_SUCH" }, timeout: 600_000 };
    expect(read(file({ a }), "/app/.gemini/settings.json")).toMatchObject({
      servers: [{ transport: "sse", url: "http://a/sse?key=k1", defaults: { timeoutMs: 600_000 } }],
      warnings: [expect.stringContaining("not set in headers.Key")],
    });
  });
});
