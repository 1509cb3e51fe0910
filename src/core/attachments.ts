/** Stands above the names of the files that come with an input. The console looks for it too. */
const ATTACHMENTS_HEADING = "Files in the workspace:";

export function attachmentList(names: readonly string[]): string {
  return `${ATTACHMENTS_HEADING}${names.map((name) => `\n- ${name}`).join("")}`;
}

export function withAttachments(goal: string, names: readonly string[]): string {
  return names.length > 0 ? `${goal}\n\n${attachmentList(names)}` : goal;
}

/** The reverse of `withAttachments`. */
export function splitAttachments(input: string): { goal: string; attached: string[] } {
  const at = input.lastIndexOf(`${ATTACHMENTS_HEADING}\n- `);
  if (at === -1) return { goal: input, attached: [] };
  const lines = input.slice(at).split("\n").slice(1);
  const end = lines.findIndex((line) => !line.startsWith("- "));
  const listed = end === -1 ? lines : lines.slice(0, end);
  return {
    goal: [input.slice(0, at).trimEnd(), ...lines.slice(listed.length)].join("\n"),
    attached: listed.map((line) => line.slice(2)),
  };
}
