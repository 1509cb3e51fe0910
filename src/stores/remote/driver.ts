import { createRequire } from "node:module";
import { TSManusError } from "../../core/errors.js";

/** Drivers are optional peers. They are required, not imported, so that making a store needs no `await`. */
export function loadDriver<Driver>(name: string, product: string): Driver {
  try {
    return createRequire(import.meta.url)(name) as Driver;
  } catch (cause) {
    const message = `${product} needs the package ${name}. Run "npm install ${name}".`;
    throw new TSManusError("missing_dependency", message, { cause });
  }
}
