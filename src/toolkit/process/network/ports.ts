import { PROXY_PORT } from "../sandbox.js";

const LISTENING = /^ *\d+: \w+:(\w{4}) \w+:\w{4} 0A /gm;

/** The ports on which sandboxed code listens, from the text of Linux's `/proc/net/tcp` and `tcp6`. */
export function listeningPorts(tables: string): number[] {
  const ports = Array.from(tables.matchAll(LISTENING), ([, port]) => Number.parseInt(port as string, 16));
  return [...new Set(ports)].filter((port) => port !== PROXY_PORT).sort((a, b) => a - b);
}
