import { is } from "../core/options.js";

/** The shape of a pino logger. */
export interface Logger {
  debug(fields: object, message: string): void;
  info(fields: object, message: string): void;
  warn(fields: object, message: string): void;
  error(fields: object, message: string): void;
}

export const LOGGER = is.instance("a logger with debug, info, warn and error, such as pino's", [
  "debug",
  "info",
  "warn",
  "error",
]);
