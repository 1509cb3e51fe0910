import { WORKLOADS } from "../workloads.mjs";
import { figure, nameOf, ratio, table } from "./format.mjs";

export function workloadTable(workload, results) {
  const { title, measures } = WORKLOADS[workload];
  const [ranking, ...others] = measures;
  const rows = results.contenders.map((contender) => {
    if (results.errorOf(contender)) return [nameOf(contender), `failed: ${results.errorOf(contender)}`];
    const values = results.values(contender);
    return [
      nameOf(contender),
      figure(results.median(contender)),
      ratio(results.ratio(contender)),
      values.length > 1 ? `${values.length}: ${figure(values[0])} to ${figure(values.at(-1))}` : "1",
      ...others.map((measure) => figure(results.median(contender, measure))),
    ];
  });
  return `### ${title} (\`${workload}\`)\n\n${table(["", ranking, "Ratio", "Samples", ...others], rows)}`;
}

export function targetTable(outcomes) {
  const rows = outcomes.map(({ work, unit, value, rival, rivalValue, score, floor, most, isMet }) => {
    const show = (number) => (rival ? ratio(number) : `${figure(number)} ${unit}`);
    return [
      work,
      `${figure(value)} ${unit}`,
      rival ? `${rival === "tsmanus" ? "`read` tools" : nameOf(rival)}: ${figure(rivalValue)} ${unit}` : "",
      rival ? `**${ratio(score)}**` : "",
      `${show(most)}: ${isMet ? "met" : "**missed**"}`,
      floor === undefined ? "" : show(floor),
    ];
  });
  return table(["Work", "TSManus", "Against", "Ratio", "Target, at most", "A bare loop"], rows);
}
