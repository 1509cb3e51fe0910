import { EXIT } from "../exit.js";
import { NextCommands } from "../next-commands.js";
import { createFiles, refuseExisting } from "../scaffold/files.js";
import { STARTER, STARTER_TEST } from "../scaffold/starter.js";
import type { Screen } from "../terminal/screen.js";

export async function init(screen: Screen): Promise<number> {
  // Two config files would make every other command refuse.
  refuseExisting(["tsmanus.config.ts", ...Object.keys(STARTER)]);
  const written = createFiles(STARTER);
  screen.print(`Wrote ${written.join(", ")}.

Test it, with no key (tsmanus must be installed in this project):
  node --test ${STARTER_TEST}

To run it, put ARK_API_KEY, or LLM_API_URL, LLM_API_KEY and LLM_MODEL, in .env. Then:
  ${new NextCommands({}).reading("run", "Refund 20 yuan of order 1042")}

Keep .env out of version control.`);
  return EXIT.completed;
}
