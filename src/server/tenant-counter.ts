/** How many of something each tenant holds. */
export class TenantCounter {
  total = 0;
  readonly #counts = new Map<string, number>();

  of(tenant: string): number {
    return this.#counts.get(tenant) ?? 0;
  }

  /** The result gives it back, and is called once. */
  take(tenant: string): () => void {
    this.#add(tenant, 1);
    return () => this.#add(tenant, -1);
  }

  #add(tenant: string, change: number): void {
    const count = this.of(tenant) + change;
    this.total += change;
    if (count === 0) this.#counts.delete(tenant);
    else this.#counts.set(tenant, count);
  }
}
