/** Says that a run can advance and has no owner. It may be lost or doubled: the journal decides. */
export interface WakeUp {
  readonly runId: string;
  readonly tenant: string;
  /** The run's last entry. Wake-ups that agree in it are one. */
  readonly seq: number;
  /** A new or resumed run waits for its tenant's turn. Work that is already under way goes before it. */
  readonly isNew: boolean;
}

/** What the processes of a fleet tell each other as it happens. Any message may be lost. */
export interface Bus {
  /** `message` has at most `MAX_MESSAGE_BYTES`. One sender's messages keep their order. */
  publish(topic: string, message: string): void;
  /** The listener is called without a message whenever it may have missed some. Returns how to stop. */
  subscribe(topic: string, listener: (message?: string) => void): () => void;
}

/** PostgreSQL's NOTIFY takes less than 8,000. */
export const MAX_MESSAGE_BYTES = 7_900;

/** What a fleet needs from a message broker. */
export interface Broker {
  readonly bus: Bus;
  /** Never waits, and never fails. */
  wake(wakeUp: WakeUp): void;
  /** The tenants of the next wake-ups, in their order; `undefined` during an outage. */
  waiting(limit: number): Promise<string[] | undefined>;
  /** A wake-up holds one of the slots until `take` settles. Resolves to a function that stops taking more. */
  consume(slots: number, take: (runId: string) => Promise<void>): Promise<() => void>;
  /** Takes faults that no caller waits for. */
  report(error: unknown): void;
  close(): Promise<void>;
}
