import { TSManusError } from "../../core/errors.js";
import { EXIT } from "../exit.js";
import type { Flags } from "../flags.js";
import { withHost } from "../host.js";
import type { Screen } from "../terminal/screen.js";

export function unschedule(screen: Screen, flags: Flags, [id = ""]: readonly string[]): Promise<number> {
  return withHost(screen, flags, "read", async ({ view }) => {
    if (!(await view.unschedule(id, { user: flags.user }))) {
      const owners = (await view.schedules()).filter((each) => each.id === id).map(({ user }) => user);
      const advice = owners.length > 0 ? ` For another user's, pass --user with one of: ${owners.join(", ")}.` : "";
      throw new TSManusError("not_found", `This user has no schedule with the id "${id}".${advice}`);
    }
    if (flags.json) screen.json({ id });
    else screen.print(screen.plain(`Removed the schedule ${id}.`));
    return EXIT.completed;
  });
}
