import type { Feature } from "../feature.js";

/** Children share their root's budget, so each reserves its prompt before it sends it. */
export const tokenReservation: Feature = {
  beforeReply: ({ run, prompter, reserveTokens }) => run.parent && reserveTokens(Math.ceil(prompter.size)),
};
