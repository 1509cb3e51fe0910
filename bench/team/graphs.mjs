// `steps` is the number of model calls that a task's worker makes. Each task comes after its dependencies.
const task = (id, dependsOn, steps = 2) => ({ id, dependsOn, steps });
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

function randomGraph(count, seed) {
  let state = seed;
  const random = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  return upTo(count).map((id) =>
    task(
      id,
      upTo(id).filter(() => random() < 0.12),
      1 + Math.floor(random() * 4),
    ),
  );
}

export const GRAPHS = {
  chain: upTo(6).map((id) => task(id, id > 0 ? [id - 1] : [])),
  // The arms differ, so a scheduler that went level by level would fall behind.
  diamond: [task(0, []), task(1, [0], 6), task(2, [0], 1), task(3, [2], 4), task(4, [1, 3])],
  wide: upTo(50).map((id) => task(id, [])),
  random: randomGraph(24, 20_240_607),
};

/** The plan, the longest path of work and review, then the final check and the answer. */
export function criticalCalls(tasks) {
  const ends = [];
  for (const { id, dependsOn, steps } of tasks)
    ends[id] = Math.max(0, ...dependsOn.map((need) => ends[need])) + steps + 1;
  return 1 + Math.max(...ends) + 2;
}
