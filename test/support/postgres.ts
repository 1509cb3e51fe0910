import { randomBytes } from "node:crypto";
import pg from "pg";
import { onTestFinished } from "vitest";
import { requires } from "./environment.js";

/** A new database and a role that owns it, for one test, on the server whose superuser TSMANUS_TEST_POSTGRES names. */
export async function postgres(context, server = process.env.TSMANUS_TEST_POSTGRES!) {
  requires(context, server, "a PostgreSQL superuser's URL in TSMANUS_TEST_POSTGRES");
  const name = `tsmanus_${randomBytes(6).toString("hex")}`;
  const password = randomBytes(12).toString("hex");
  const admin = new pg.Client(server);
  await admin.connect();
  await admin.query(`CREATE ROLE ${name} LOGIN PASSWORD '${password}'`);
  await admin.query(`CREATE DATABASE ${name} OWNER ${name} ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0`);
  const superuserUrl = Object.assign(new URL(server), { pathname: name }).href;
  const url = Object.assign(new URL(superuserUrl), { username: name, password }).href;
  const owner = new pg.Client(url);
  await owner.connect();
  onTestFinished(async () => {
    await owner.end();
    await admin.query(`DROP DATABASE ${name} WITH (FORCE)`);
    await admin.query(`DROP ROLE ${name}`);
    await admin.end();
  });
  return { url, superuserUrl, query: async (sql): Promise<any> => (await owner.query(sql)).rows };
}
