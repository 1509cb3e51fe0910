import { CITATION_INSTRUCTIONS, checkCitations, forgeryNote } from "../../context/citations.js";
import type { EntryBody } from "../../core/entries.js";
import type { Feature } from "../feature.js";

/** Checks the sources that an answer cites, and sends it back once if any is made up. A run keeps the setting that it began with. */
export function citations(isOn: boolean | undefined): Feature {
  return {
    instructions: isOn ? CITATION_INSTRUCTIONS : undefined,
    async wrapAnswer(ending, next): Promise<EntryBody> {
      const { run, store, info } = ending.context;
      // Last, so that the one correction is not spent on an answer that goes back for another reason.
      const entry = await next(ending);
      if (!run.citations || entry.type !== "run.finished" || entry.status !== "completed") return entry;
      const found = await checkCitations(store, info, entry.text);
      if (!found.forgedSources || run.wasCorrected) return { ...entry, ...found };
      return { type: "run.noted", text: forgeryNote(found.forgedSources), rejects: "citations" };
    },
  };
}
