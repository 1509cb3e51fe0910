import { TSManusError } from "../core/errors.js";

export const EXIT = { completed: 0, failed: 1, wrongCall: 2, waiting: 3, cancelled: 130 } as const;

export function wrongCall(message: string, cause?: unknown): TSManusError {
  return new TSManusError("invalid_config", message, { cause });
}
