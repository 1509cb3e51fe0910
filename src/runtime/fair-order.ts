/** The items in turns of one for each tenant. Each tenant's keep their order. */
export function inTurns<Item>(items: readonly Item[], tenantOf: (item: Item) => string): Item[] {
  const counts = new Map<string, number>();
  const turns: Item[][] = [];
  for (const item of items) {
    const turn = counts.get(tenantOf(item)) ?? 0;
    counts.set(tenantOf(item), turn + 1);
    turns[turn] ??= [];
    turns[turn].push(item);
  }
  return turns.flat();
}
