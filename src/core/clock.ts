/** Every reading of the time goes through here. All are in milliseconds. */
export const systemClock = {
  /** The wall clock, for instants that are stored or shown. It can step either way, so it measures no duration. */
  now: (): number => Date.now(),
  /** For durations within this process. It never steps, and it starts near 0. */
  monotonic: (): number => performance.now(),
  /** For durations that the processes of one machine compare. It never steps, but it starts again at each boot. */
  sinceBoot: (): number => Number(process.hrtime.bigint() / 1_000_000n),
};
