const MAX_PAGE = 1_000;

/** The first `count` items of a list that the server gives a page at a time. */
export async function readPages<Item extends { readonly cursor: string }>(
  read: (cursor: string | undefined, limit: number) => Promise<Item[]>,
  count: number = Number.POSITIVE_INFINITY,
): Promise<Item[]> {
  const items: Item[] = [];
  for (;;) {
    const limit = Math.min(count - items.length, MAX_PAGE);
    const page = await read(items.at(-1)?.cursor, limit);
    if (items.push(...page) >= count || page.length < limit) return items;
  }
}
