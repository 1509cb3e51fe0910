import { homedir } from "node:os";
import { join } from "node:path";
import { STATE_FOLDER } from "../../stores/state-folder.js";

/** Where the command keeps its sign-ins to MCP servers. No workspace shows it. */
export function loginsFolder(): string {
  return join(homedir(), STATE_FOLDER, "logins");
}
