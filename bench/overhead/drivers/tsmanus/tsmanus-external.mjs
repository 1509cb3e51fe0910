// Every tool is `external`, so each call's intent is flushed to disk before the call starts.
import { create as createWith } from "./tsmanus.mjs";

export const create = (options) => createWith(options, "external");
