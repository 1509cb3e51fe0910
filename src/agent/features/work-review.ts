import type { AgentHooks } from "../../core/agent-hooks.js";
import type { EntryBody } from "../../core/entries.js";
import { readEntries } from "../../core/paging.js";
import { failAnswer, isPlainReply } from "../answers.js";
import type { Feature } from "../feature.js";

/** Lets the agent check that the work is done before the run completes. An answer by a person or a rule is not checked. */
export function workReview(review: NonNullable<AgentHooks["review"]>): Feature {
  return {
    async wrapAnswer(ending, next): Promise<EntryBody> {
      const { context, entry } = ending;
      const { run, store, info } = context;
      if (run.degraded?.by === "person" || run.degraded?.by === "rules") return next(ending);
      const verdict = await review({
        run: info,
        startedAt: run.startedAt,
        text: entry.text,
        isExplicit: !isPlainReply(context),
        rejections: run.rejections,
        entries: () => readEntries(store, info, run.firstSeq - 1),
      });
      if ("sendBack" in verdict) return { type: "run.noted", text: verdict.sendBack, rejects: "work" };
      if ("failure" in verdict) return failAnswer(ending, "goal_not_met", verdict.failure);
      return next({ context, entry: { ...entry, files: entry.files ?? verdict.files } });
    },
  };
}
