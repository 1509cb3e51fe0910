import type { Notice } from "tsmanus";

export interface Message {
  /** Made only of your own words and names. */
  readonly title: string;
  /** Written by users and models, so a chat must never read it as markup. */
  readonly text: string;
  readonly link: string;
}

/** Slack takes 3,000 characters in a block, and escaping can make one into five. The link leads to the whole text. */
const MAX_TEXT_CHARS = 500;
const NEEDS = { approval: "needs approval", question: "has a question", outcome: "has an unknown outcome" } as const;

/** `consoleUrl` ends with a slash. */
export function messageOf({ run, request }: Notice, consoleUrl: string): Message {
  if (!request) {
    const text = clip(run.error?.message ?? (run.text || run.status));
    return { title: `${run.agent}: ${run.status}`, text, link: `${consoleUrl}#/runs/${run.runId}` };
  }
  const subject = request.kind === "question" ? request.question : (request.summary ?? JSON.stringify(request.input));
  const text = clip(`${subject}\nFor ${run.user}, who wrote: ${run.title}`);
  return { title: `${request.tool} ${NEEDS[request.kind]}`, text, link: `${consoleUrl}#/inbox/${request.id}` };
}

function clip(text: string): string {
  const chars = [...text.slice(0, 2 * MAX_TEXT_CHARS + 1)];
  return chars.length > MAX_TEXT_CHARS ? `${chars.slice(0, MAX_TEXT_CHARS).join("")}…` : text;
}

/** A chat's webhook URL is a credential, so no error may quote it. */
export function postJson(url: string, body: object, signal: AbortSignal): Promise<Response> {
  const headers = { "content-type": "application/json" };
  return fetch(url, { method: "POST", headers, body: JSON.stringify(body), redirect: "manual", signal }).catch(
    (error) => Promise.reject(new Error(`The chat's webhook cannot be reached (${error.cause?.code ?? error.name}).`)),
  );
}
