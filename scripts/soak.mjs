// Kills real processes at random moments, then compares the journal with a ledger of what really happened.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { audit } from "./soak/audit.mjs";
import { buildWorker } from "./soak/build.mjs";
import { copyPackage, GUARDS } from "./soak/guards.mjs";
import { supervise } from "./soak/supervisor.mjs";

function wholeNumber(text) {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number above 0.");
}

const { kills, minutes, seed, entries, without } = new Command("soak")
  .description("Prints its counts as JSON. Exits 1 if a promise was broken.")
  .option("--kills <count>", "how many processes to kill", wholeNumber, 1_000)
  .option("--minutes <count>", "stop killing after this time, if that comes first", wholeNumber)
  .option("--seed <number>", "chooses the moments", wholeNumber, 1)
  .option("--entries <count>", "the most journal entries that a process stores before its kill", wholeNumber, 40)
  .addOption(new Option("--without <guard>", "take a guard out of a copy of dist").choices(Object.keys(GUARDS)))
  .parse()
  .opts();

const dir = mkdtempSync(join(tmpdir(), "tsmanus-soak-"));
copyPackage(dir, without);
await buildWorker(dir);
mkdirSync(join(dir, "ledger"));

const begunAt = Date.now();
const onKill = (number) => number % 100 === 0 && console.error(`${number} kills`);
const { runIds, killed, killsAMinute } = await supervise({ dir, kills, minutes, seed, mostEntries: entries, onKill });

const { seen, broken } = audit(dir, runIds);
const seconds = Math.round((Date.now() - begunAt) / 1000);
console.log(JSON.stringify({ kills: killed, seed, without, seconds, killsAMinute, seen, broken }, null, 2));

const isBroken = Object.values(broken).some((count) => count > 0);
if (isBroken && !without) console.error(`The store and the ledger are kept in ${dir}.`);
else rmSync(dir, { recursive: true });
process.exitCode = Number(isBroken);
