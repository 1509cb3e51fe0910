// What each job is, by its number.

export function agentOf(job) {
  return ["clerk", "clerk", "teller", "claim"][job % 4];
}

/** Two jobs in a row ask for the same refund, which its business key must pay once. */
export function refundOf(job) {
  return `order-${Math.floor(job / 2)}`;
}

/** It waits for the signal `paid-JOB`, and is followed by one named `order`, which a schedule takes. */
export function hasSignals(job) {
  return agentOf(job) !== "clerk";
}

export function isSignalledEarly(job) {
  return hasSignals(job) && job % 8 > 3;
}

/** The names of the files that it must add a line to in the ledger. */
export function effectsOf(job) {
  return {
    clerk: [`charge-job-${job}`, `refund-${refundOf(job)}`],
    teller: [`transfer-job-${job}`, `book-job-${job}`],
    claim: [`charge-job-${job}`, `ship-job-${job}`],
  }[agentOf(job)];
}
