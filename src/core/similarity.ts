/** 1 for equal names and 0 for wholly different ones: the share of the longer name that needs no edit. */
export function similarity(first: string, second: string): number {
  const a = first.toLowerCase();
  const b = second.toLowerCase();
  let above = Array.from({ length: b.length + 1 }, (_, column) => column);
  for (let row = 1; row <= a.length; row++) {
    const current = [row];
    for (let column = 1; column <= b.length; column++) {
      const replace = (above[column - 1] as number) + Number(a[row - 1] !== b[column - 1]);
      current.push(Math.min(replace, (above[column] as number) + 1, (current[column - 1] as number) + 1));
    }
    above = current;
  }
  return 1 - (above[b.length] as number) / Math.max(a.length, b.length, 1);
}
