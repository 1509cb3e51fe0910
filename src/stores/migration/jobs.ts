import { TSManusError } from "../../core/errors.js";
import type { Job } from "../../core/jobs.js";
import { paged } from "../pages.js";
import { difference, inGroups, isSame, lengthOf, otherData, type Part, type Side, sideBySide } from "./part.js";

/** Their writes share a batch. */
const JOBS_AT_ONCE = 64;

function jobsOf({ store }: Side): AsyncIterable<Job> {
  return paged<Job>((after) => store.jobs?.list({ after, limit: JOBS_AT_ONCE }) ?? []);
}

function named({ kind, tenant }: Job): string {
  return `a ${kind} of the tenant ${JSON.stringify(tenant)}`;
}

/** Nothing tells an outdated copy of a job from the target's own, so the target may only have jobs as the source has them. */
export const JOBS: Part = {
  async check(from, to, count) {
    const [first] = to.store.jobs ? [] : ((await from.store.jobs?.list({ limit: 1 })) ?? []);
    if (first) {
      const message = `${to.name} has no \`jobs\`, and the source holds ${named(first)}. Nothing was copied.`;
      throw new TSManusError("invalid_config", message);
    }
    for await (const group of inGroups(jobsOf(to), JOBS_AT_ONCE)) {
      await sideBySide(group, async (job) => {
        if (!isSame(job, await from.store.jobs?.get(job.id))) throw otherData(to, named(job));
      });
      count("jobs", group.length);
    }
  },

  async copy(from, to, count) {
    for await (const group of inGroups(jobsOf(from), JOBS_AT_ONCE)) {
      // A write for each, since together they might not fit the target's packet.
      await sideBySide(group, async (job) => void (await to.store.jobs?.change([{ id: job.id, job }])));
      count("jobs", group.length);
    }
  },

  async verify(from, to, count) {
    let jobs = 0;
    for await (const group of inGroups(jobsOf(from), JOBS_AT_ONCE)) {
      await sideBySide(group, async (job) => {
        if (!isSame(job, await to.store.jobs?.get(job.id))) throw difference(named(job));
      });
      jobs += group.length;
      count("jobs", group.length);
    }
    if ((await lengthOf(jobsOf(to))) !== jobs) throw difference("the number of jobs");
  },
};
