import { homedir } from "node:os";
import { findRepository } from "../toolkit/git/repository.js";
import { followLinks, isWithin } from "../toolkit/workspace/paths.js";
import type { Host } from "./host.js";
import { decide } from "./prompts.js";
import type { RunPresenter } from "./run-presenter.js";

/** In a git repository, asks whether a new session should work in the current folder. If it cannot ask, it says how. */
export async function offerProject(
  { screen, flags, agentSet }: Host,
  { keyboard, signals }: RunPresenter,
): Promise<string | undefined> {
  const here = process.cwd();
  const repository = agentSet.isGeneral ? await findRepository(here) : undefined;
  // One that holds the home folder is for the user's settings, and no project.
  if (!repository || isWithin(repository.top, (await followLinks(homedir())).real)) return undefined;
  // Whoever passes files has said what the agent is to see, and whoever passes --yes is not to be asked.
  if (keyboard && !flags.file && !flags.yes && !flags.json) {
    await keyboard.discardTypedAhead();
    screen.note(`${screen.visible(here)} is in a git repository. Pass --workspace to skip this question.`);
    const isWanted = await decide(
      screen,
      keyboard,
      "Let the agent read and change the files here? [y]es, [n]o: ",
      signals.either,
    );
    signals.either.throwIfAborted();
    return isWanted ? here : undefined;
  }
  screen.warn("The agent does not see this git repository. To have it work here, pass: --workspace .");
  return undefined;
}
