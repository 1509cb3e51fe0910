/** The ids that providers take from each other: OpenAI's length and Anthropic's letters. */
export const PORTABLE_ID = /^[\w-]{1,40}$/;

/** An id that is not `taken`. Nine letters and digits, which is the only form that Mistral takes. */
export function freshId(taken: { readonly size: number; has(id: string): boolean }): string {
  for (let n = taken.size + 1; ; n++) {
    const id = `call${n.toString(36).padStart(5, "0")}`;
    if (!taken.has(id)) return id;
  }
}
