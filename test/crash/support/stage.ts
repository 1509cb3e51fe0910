import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import Sqlite from "better-sqlite3";
import { onTestFinished } from "vitest";
import { scratchDir } from "../../support/environment.js";
import { modelServer } from "../../support/model-server.js";

const ACTOR = fileURLToPath(new URL("actor.mjs", import.meta.url));

/** Each line of the input, such as "charge a", is a call of one turn. The answer is the tools' results. */
export function obedient({ body: { messages } }) {
  const fromInput = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  if (fromInput.length > 1) return fromInput.flatMap(({ role, content }) => (role === "tool" ? content : [])).join("|");
  const calls = [...fromInput[0].content.matchAll(/^(look|charge|refund|ship) (\w+)$/gm)];
  return calls.length > 0 ? { calls: calls.map(([, name, id]) => ({ name, arguments: { id } })) } : "Nothing to do.";
}

/** A SQLite file, a ledger beside it and a scripted model over HTTP, for real processes to share. */
export async function stage(handler: any = obedient) {
  const dir = scratchDir();
  const disk = join(dir, "disk");
  const db = join(disk, "runs.db");
  mkdirSync(disk);
  const server = await modelServer(handler);
  const lines = (file) => (existsSync(join(dir, file)) && readFileSync(join(dir, file), "utf8").match(/.+/g)) || [];

  /** `under` is a command to run Node under. */
  async function actor({ under = [], isOpen = true, ...settings }: any = {}) {
    const [program, ...args] = [...under, process.execPath, ACTOR];
    const config = JSON.stringify({ dir, db, baseURL: server.baseURL, ...settings });
    const child = spawn(program, [...args, config], { stdio: ["ignore", "inherit", "inherit", "ipc"] });
    const exited = once(child, "exit");
    const kill = async () => {
      child.kill("SIGKILL");
      await exited;
    };
    onTestFinished(kill);
    const died = exited.then(() => Promise.reject(new Error("The process ended.")));
    died.catch(() => {});
    const waiting = new Map();
    child.on("message", ({ id, ...reply }: any) => waiting.get(id)?.(reply));

    async function ask(command, ...values): Promise<any> {
      const id = waiting.size;
      const replied = new Promise((resolve) => waiting.set(id, resolve));
      child.send({ id, command, args: values });
      const { value, error }: any = await Promise.race([replied, died]);
      if (error) throw Object.assign(new Error(error.message), error);
      return value;
    }

    await Promise.race([once(child, "message"), died]);
    if (isOpen) await ask("open");
    /** Starts, resumes or answers, and waits for the result. */
    const finish = async (command, ...values) => ask("result", await ask(command, ...values));
    return { ask, finish, kill, child, exited };
  }

  function entries(type?: string): any[] {
    const reader = new Sqlite(db);
    const texts = reader.prepare("SELECT entry FROM tsmanus_entries ORDER BY place").pluck().all() as string[];
    reader.close();
    return texts.map((text) => JSON.parse(text)).filter((entry) => !type || entry.type === type);
  }

  return {
    dir,
    disk,
    db,
    server,
    actor,
    entries,
    ledger: () => lines("ledger"),
    marks: () => lines("marks"),
    release: () => writeFileSync(join(dir, "release"), ""),
  };
}
