/**
 * The inbox's cards after a new list of open requests. No card goes or changes its place, so that none moves under
 * a pointer. Others are added at the end, until `limit` of them are open.
 */
export function placeCards<Card extends { readonly id: string }>(
  placed: readonly Card[],
  open: readonly Card[],
  limit: number,
): Card[] {
  const unplaced = new Map(open.map((card) => [card.id, card]));
  const kept = placed.map((card) => unplaced.get(card.id) ?? card);
  const stillOpen = placed.filter(({ id }) => unplaced.delete(id)).length;
  return [...kept, ...[...unplaced.values()].slice(0, Math.max(0, limit - stillOpen))];
}
