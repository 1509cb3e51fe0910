import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { createHandler } from "tsmanus/server";
import { onTestFinished } from "vitest";
import { projectRoot, scratchDir } from "../support/environment.js";
import { collect, setUp, tool } from "../support/runtime.js";

/** Takes `Authorization: Bearer tenant/user/role,role` at its word. */
export function authenticate(request: Request) {
  const [tenant, user, roles] = request.headers.get("authorization")?.slice(7).split("/") ?? [];
  return user ? { tenant, user, roles: roles?.split(",") } : undefined;
}

export function refundTool() {
  const paid: unknown[] = [];
  const execute = (input) => `receipt ${paid.push(input)}`;
  return { paid, refund: tool("refund", execute, { effect: "external", approval: true }) };
}

export function messagesOf(response: Response) {
  return response.body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
}

export function clientOf(url: string, token?: string) {
  function send(method, path, body?, headers = {}, signal?) {
    const isJson = body?.constructor === Object;
    return fetch(url + path, {
      method,
      headers: {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(isJson && { "content-type": "application/json" }),
        ...headers,
      },
      body: isJson ? JSON.stringify(body) : body,
      duplex: "half",
      signal,
    });
  }
  async function json(method, path, body?, headers?) {
    const response = await send(method, path, body, headers);
    return { status: response.status, headers: response.headers, body: (await response.json()) as any };
  }
  async function* watch(runId, headers = {}, signal?) {
    const response = await send("GET", `/v1/runs/${runId}/events`, undefined, headers, signal);
    if (!response.ok) throw new Error(await response.text());
    for await (const { id, event, data } of messagesOf(response)) yield { id, event, ...JSON.parse(data) };
  }
  const client = {
    url,
    send,
    watch,
    get: (path, headers?) => json("GET", path, undefined, headers),
    post: (path, body?, headers?) => json("POST", path, body, headers),
    put: (path, body) => json("PUT", path, body),
    delete: (path) => json("DELETE", path),
    events: (runId, headers?) => collect(watch(runId, headers)),
    async start(input = "Go", rest = {}, headers?): Promise<string> {
      const { status, body } = await client.post("/v1/runs", { input, ...rest }, headers);
      if (status !== 200) throw new Error(JSON.stringify(body));
      return body.runId;
    },
    async result(runId) {
      await client.events(runId);
      return (await client.get(`/v1/runs/${runId}`)).body;
    },
    run: async (input?, rest?, headers?) => client.result(await client.start(input, rest, headers)),
    as: (other) => clientOf(url, other),
  };
  return client;
}

/** `fetch` tidies paths and sets `Host` itself. This sends both as given. */
export async function rawRequest(url, path, headers = {}, method = "GET") {
  const [response] = await once(request(url, { path, method, headers, agent: false }).end(), "response");
  return { status: response.statusCode, text: Buffer.concat(await response.toArray()).toString() };
}

export async function listen(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A scripted agent behind a real socket. Workspaces go to a scratch folder, which becomes the current one. */
export async function served(script, tools: any[] = [], { server = {}, ...options }: any = {}) {
  const dir = scratchDir();
  process.chdir(dir);
  onTestFinished(() => process.chdir(projectRoot));
  const parts = setUp(script, tools, options);
  const handler = createHandler(parts.runtime, { drainMs: 0, ...server });
  onTestFinished(() => handler.close());
  const url = await listen(handler.listener);
  return { ...parts, dir, handler, url, api: clientOf(url) };
}

export async function metric(api, name): Promise<number> {
  const lines = (await (await api.send("GET", "/metrics")).text()).split("\n");
  return Number(lines.find((line) => line.startsWith(`${name} `))?.slice(name.length));
}
