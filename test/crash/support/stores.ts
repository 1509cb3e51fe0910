/** `store`, with each append going through `around`, which calls `pass` to let it land. */
export function intercepted(store, around): any {
  const append = async (write) => around(write, (changed = write) => store.append(changed));
  return new Proxy(
    { append },
    { get: (own, name) => own[name] ?? (typeof store[name] === "function" ? store[name].bind(store) : undefined) },
  );
}

export function has(append, type) {
  return append.entries.some((entry) => entry.type === type);
}
