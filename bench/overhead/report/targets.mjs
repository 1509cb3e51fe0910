// What TSManus aims for: at most `most` times a rival's figure or, with no rival, at most `most` itself.
export const FASTEST = "the fastest peer";

const TARGETS = [
  { work: "CPU a turn, 10-step runs", workload: "w1", unit: "µs", rival: FASTEST, most: 0.4 },
  { work: "CPU a turn, against a durable peer", workload: "w1", unit: "µs", rival: "langchain-sqlite", most: 0.1 },
  { work: "CPU a turn, one 500-step run", workload: "w2", unit: "µs", rival: FASTEST, most: 0.2 },
  { work: "Disk, that run", workload: "w2", measure: "Disk kB a run", unit: "kB", most: 1500 },
  { work: "CPU, 1,000 runs at once", workload: "w3", unit: "ms", rival: FASTEST, most: 0.4 },
  { work: "Memory for each of them", workload: "w3", measure: "RSS kB a run", unit: "kB", most: 200 },
  {
    work: "Their wall time with `external` tools",
    workload: "w3",
    measure: "Wall ms",
    unit: "ms",
    ours: "tsmanus-external",
    rival: "tsmanus",
    most: 2,
  },
  { work: "CPU a streamed delta, in a burst", workload: "w4-burst", unit: "µs", rival: FASTEST, most: 0.25 },
  { work: "Start, import, one run", workload: "w5", unit: "ms", rival: "ai-sdk", most: 1 },
];

/** The workloads whose profiles are published, with their headings. */
export const PROFILED = { w1: "10-step runs", w2: "500 steps", w3: "1,000 at once", "w4-burst": "Deltas" };

export function isRival(workload, contender) {
  return TARGETS.some((target) => target.workload === workload && target.rival === contender);
}

/** Each target with what was measured. `score` and `floor` compare with `most`. */
export function outcomesOf(all) {
  return TARGETS.map((target) => {
    const { workload, measure, ours = "tsmanus", most } = target;
    const results = all[workload];
    const rival = target.rival === FASTEST ? results.fastestPeer : target.rival;
    const scoreOf = (contender) =>
      rival ? results.ratio(contender, rival, measure) : results.median(contender, measure);
    return {
      ...target,
      rival,
      value: results.median(ours, measure),
      rivalValue: rival && results.median(rival, measure),
      score: scoreOf(ours),
      floor: target.ours ? undefined : scoreOf("floor-sqlite"),
      isMet: scoreOf(ours) <= most,
    };
  });
}
