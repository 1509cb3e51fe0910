/** A page of entries ends once it holds this much text, so that large outputs are not all in memory at once. */
export const PAGE_CHARS = 8_000_000;

/** Rows in a page of a store's contents. */
export const PAGE_ROWS = 200;

/** The items of all pages. `after` gets the last item so far, and an empty page is the end. */
export async function* paged<Item>(after: (last: Item | undefined) => Promise<Item[]> | Item[]): AsyncGenerator<Item> {
  for (let page = await after(undefined); page.length > 0; page = await after(page.at(-1))) yield* page;
}
