import { execFileSync, spawnSync } from "node:child_process";
import { join } from "node:path";
import { mysqlStore } from "tsmanus/mysql";
import { postgresStore } from "tsmanus/postgres";
import { redisStore } from "tsmanus/redis";
import { expect, it } from "vitest";
import { ask } from "../support/databases.js";
import { requires, scratchDir } from "../support/environment.js";
import { ownServer } from "../support/own-server.js";

async function outcomeOf(url) {
  const store = mysqlStore(url);
  return store
    .getRun("r")
    .then(
      () => "connected",
      (error) => error.message,
    )
    .finally(() => store.close());
}

it("a MySQL URL that asks for TLS fails on a server without it", async (context) => {
  const { url } = await ownServer(context, "mysql", ["--skip-ssl"]);
  for (const query of [
    "ssl-mode=REQUIRED",
    "sslmode=require",
    "sslMode=VERIFY_IDENTITY",
    "useSSL=true",
    "tls=true",
    "ssl=true",
    "ssl={}",
  ])
    expect([query, await outcomeOf(`${url}?${query}`)]).toEqual([query, expect.stringMatching(/not support secure/)]);
  expect(await outcomeOf(`${url}?ssl-mode=DISABLED`)).toBe("connected");
});

it("a MySQL URL that asks for TLS gets it, and checks the certificate as far as it asks", async (context) => {
  requires(context, spawnSync("openssl", ["version"]).status === 0, "openssl");
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(scratchDir(), name));
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=db.example".split(" ");
  execFileSync("openssl", [...request, "-keyout", key, "-out", cert], { stdio: "ignore" });
  const server = await ownServer(context, "mysql", [`--ssl-key=${key}`, `--ssl-cert=${cert}`]);
  await ask(server.url, "CREATE USER app@localhost REQUIRE SSL; GRANT ALL ON test.* TO app@localhost");
  const url = server.url.replace("root@", "app@");
  for (const [query, outcome] of [
    ["", /denied/],
    ["ssl-mode=REQUIRED", /^connected/],
    ["ssl-mode=VERIFY_CA", /self.signed/],
    [`ssl-mode=VERIFY_CA&ssl-ca=${cert}`, /^connected/],
    [`ssl-mode=VERIFY_IDENTITY&ssl-ca=${cert}`, /does not match/],
  ])
    expect([query, await outcomeOf(`${url}?${query}`)]).toEqual([query, expect.stringMatching(outcome)]);
});

it.for([
  [mysqlStore, "mysql://u@127.0.0.1/app?ssl-mode=REQUIERD", /ssl-mode that is not understood/],
  [mysqlStore, "mysql://u@127.0.0.1/app?tls-version=TLSv1.3", /tls-version that is not understood/],
  [mysqlStore, "mysql://u@127.0.0.1/app?ssl=false&sslmode=require", /contradict/],
  [mysqlStore, "mysql://u@127.0.0.1/app?ssl-ca=nowhere.pem", /ssl-ca that cannot be read/],
  [postgresStore, "postgres://u@127.0.0.1/app?ssl-mode=REQUIRED", /sslmode=verify-full/],
  [redisStore, "redis://127.0.0.1?ssl=true", /rediss:/],
] as const)("a setting for TLS that would be ignored is refused, case %#", ([open, url, message]) => {
  expect(() => open(url)).toThrow(message);
});
