import { BlockList, isIP } from "node:net";
import { TSManusError } from "../../core/errors.js";

/** Whether the host has let this URL be fetched from this address, although the address is not public. */
export type Allows = (url: URL, address: string) => boolean;

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");

/** An IPv6 address comes without its brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|[\].]$/g, "");
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === "https:" ? 443 : 80));
}

/** Each entry is a host's name or address, with or without a port, or a range of addresses. */
export function allowList(entries: readonly string[]): Allows {
  const rules = entries.map((entry) => {
    try {
      return entry.includes("/") ? rangeRule(entry) : hostRule(entry);
    } catch (cause) {
      const forms =
        "Give a host (wiki.internal), an address, either with a port (127.0.0.1:3000), or a range (10.1.0.0/16).";
      throw new TSManusError("invalid_config", `web_fetch cannot allow ${JSON.stringify(entry)}. ${forms}`, { cause });
    }
  });
  return (url, address) => rules.some((allows) => allows(url, address));
}

function rangeRule(entry: string): Allows {
  const [, first = "", bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  const range = new BlockList();
  range.addSubnet(first, Number(bits), familyOf(first));
  return (_url, address) => range.check(address, familyOf(address));
}

function hostRule(entry: string): Allows {
  if (/[*@?#\\]/.test(entry)) throw new Error("not a host");
  const authority = isIP(entry) === 6 ? `[${entry}]` : entry;
  const host = hostOf(new URL(`http://${authority}`));
  const port = /:(\d+)$/.exec(authority)?.[1];
  const isHost: Allows = isIP(host)
    ? rangeRule(`${host}/${isIP(host) === 6 ? 128 : 32}`)
    : (url) => hostOf(url) === host;
  return (url, address) => isHost(url, address) && (port === undefined || Number(port) === portOf(url));
}
