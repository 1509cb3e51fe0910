import type { Notice, Notify } from "tsmanus";
import { NIGHTLY_AUDIT } from "./audit.js";

/** Passes on what a manager must decide, and the audit's report. A question is for the customer. */
export function forManager(send: Notify): Notify {
  const matters = ({ run, request }: Notice): boolean =>
    request ? request.kind !== "question" : run.agent === NIGHTLY_AUDIT.agent;
  return (notice, attempt) => (matters(notice) ? send(notice, attempt) : undefined);
}
