import { type ChildProcess, execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, readdirSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { userInfo } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { onTestFinished, vi } from "vitest";
import { ask } from "./databases.js";
import { requires, scratchDir } from "./environment.js";

const DEBIAN = "/usr/lib/postgresql";

function find(context, program) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  const path = [...process.env.PATH!.split(delimiter), ...versions, "/usr/sbin"]
    .map((dir) => join(dir, program))
    .find(existsSync);
  requires(context, path, program);
  return path!;
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

const RECIPES = {
  async postgres(context, dir, port, flags) {
    // It refuses to run as root.
    const uid = process.getuid?.() === 0 ? Number(spawnSync("id", ["-u", "nobody"]).stdout) : undefined;
    if (uid) chownSync(dir, uid, 0);
    const settings = ["--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"];
    await promisify(execFile)(find(context, "initdb"), [...settings, dir], { uid, cwd: dir });
    return {
      url: `postgres://test@127.0.0.1:${port}/postgres`,
      launch: () =>
        spawn(find(context, "postgres"), ["-D", dir, "-p", port, "-k", dir, ...flags], {
          uid,
          cwd: dir,
          stdio: "ignore",
        }),
      ping: "SELECT 1",
      // Without a checkpoint, so that it recovers from its log.
      signal: "SIGQUIT",
    };
  },
  async mysql(context, dir, port, flags) {
    const common = ["--no-defaults", `--user=${userInfo().username}`, `--datadir=${dir}`, "--innodb-log-file-size=8M"];
    await promisify(execFile)(find(context, "mariadb-install-db"), [
      ...common,
      "--auth-root-authentication-method=normal",
    ]);
    const settings = [...common, "--bind-address=127.0.0.1", `--port=${port}`, `--socket=${dir}/socket`, ...flags];
    return {
      url: `mysql://root@127.0.0.1:${port}/test`,
      launch: () => spawn(find(context, "mariadbd"), settings, { stdio: "ignore" }),
      ping: "SELECT 1",
      signal: "SIGKILL",
    };
  },
  async redis(context, dir, port, flags) {
    const settings = ["--bind", "127.0.0.1", "--port", port, "--appendonly", "yes", "--appendfsync", "always"];
    return {
      url: `redis://127.0.0.1:${port}`,
      launch: () => spawn(find(context, "redis-server"), [...settings, ...flags], { cwd: dir, stdio: "ignore" }),
      ping: ["DBSIZE"],
      signal: "SIGKILL",
    };
  },
};

/** A database server of the current test's own, on another port, which it may crash and start again. */
export async function ownServer(context, kind: keyof typeof RECIPES, flags: string[] = []) {
  const { url, launch, ping, signal } = await RECIPES[kind](context, scratchDir(), String(await freePort()), flags);
  let child: ChildProcess;
  async function start() {
    child = launch();
    await vi.waitFor(() => ask(url, ping), { timeout: 60_000, interval: 100 });
  }
  async function crash() {
    if (child?.kill(signal as NodeJS.Signals)) await once(child, "exit");
  }
  onTestFinished(crash);
  await start();
  return { url, start, crash };
}
