import type { Transport } from "@modelcontextprotocol/client";

/** One message from a server. It has room for several images of the largest size. */
export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

/** One connection's way to a server. */
export interface Link {
  readonly transport: Transport;
  /** What the link knows of why it ended, if it has. */
  ending(): string | undefined;
  /** Releases all that the link holds. Never rejects, and may be called again. */
  close(): Promise<void>;
}
