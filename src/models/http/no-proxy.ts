import { BlockList, isIP } from "node:net";

/**
 * Whether `NO_PROXY` covers a URL's host in a way that other programs know and `proxy-from-env` does not: by a range
 * such as `10.0.0.0/8` or `192.168.*`, by an IPv6 address without brackets, or by a domain above it.
 */
export function isInNoProxy({ hostname }: URL): boolean {
  const host = hostname.replace(/^\[|\]$/g, "");
  const entries = (process.env.no_proxy || process.env.NO_PROXY || "").toLowerCase().split(/[,;\s]+/);
  return entries.some((entry) => entry === "*" || (isIP(host) ? coversAddress(entry, host) : coversName(entry, host)));
}

function coversName(entry: string, host: string): boolean {
  return entry !== "" && `.${host}`.endsWith(`.${entry}`);
}

function coversAddress(entry: string, address: string): boolean {
  if (/^(\d+\.){1,3}\*(\.\*)*$/.test(entry)) return address.startsWith(entry.slice(0, entry.indexOf("*")));
  const [, network = "", bits] = /^\[?([^\]/]*)\]?(?:\/(\d{1,3}))?$/.exec(entry) ?? [];
  const version = isIP(network);
  const longest = version === 4 ? 32 : 128;
  if (version !== isIP(address) || Number(bits) > longest) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const range = new BlockList();
  range.addSubnet(network, Number(bits ?? longest), family);
  return range.check(address, family);
}
