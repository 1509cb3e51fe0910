import type { Answer, Request } from "../core/requests.js";
import type { Keyboard } from "./terminal/keyboard.js";
import type { Screen } from "./terminal/screen.js";
import { requestText } from "./views/request.js";

const YES = /^(y|yes|是)$/;
const NO = /^(n|no|否)$/;
const LATER = /^(l|later)$/;

/** Asks until the answer is clear: Enter alone decides nothing. Gives nothing where the person leaves it for later. */
export async function decide(
  screen: Screen,
  keyboard: Keyboard,
  prompt: string,
  signal: AbortSignal,
): Promise<boolean | undefined> {
  for (;;) {
    // A Chinese input method may give full-width letters.
    const word = (await keyboard.ask(screen.paint("bold", prompt), signal))?.trim().normalize("NFKC").toLowerCase();
    if (word === undefined || LATER.test(word)) return undefined;
    if (YES.test(word) || NO.test(word)) return YES.test(word);
  }
}

/** Gives nothing where the person leaves the request for later. */
export async function promptFor(
  screen: Screen,
  keyboard: Keyboard,
  request: Request,
  signal: AbortSignal,
  task?: string,
): Promise<Answer | undefined> {
  const ask = async (prompt: string): Promise<string | undefined> =>
    (await keyboard.ask(screen.paint("bold", prompt), signal))?.trim();
  const choose = (question: string): Promise<boolean | undefined> =>
    decide(screen, keyboard, `${question} [y]es, [n]o, [l]ater: `, signal);

  await keyboard.discardTypedAhead();
  screen.note(requestText(screen, request, screen.err, task));
  if (request.kind === "question") {
    for (;;) {
      const text = await ask("Your answer: ");
      if (text !== "") return text === undefined ? undefined : { text };
    }
  }
  if (request.kind === "approval") {
    const approve = await choose("Approve?");
    if (approve !== false) return approve && { approve };
    return { approve, reason: await ask("Reason, for the model (optional): ") };
  }
  const happened = await choose("Did it happen?");
  if (!happened) return happened === undefined ? undefined : { happened };
  // Without a result, the runtime takes the late one.
  return { happened, result: request.late?.happened ? undefined : (await ask("Its result (optional): ")) || undefined };
}
