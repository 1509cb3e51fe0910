import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { TSManusError } from "../../core/errors.js";
import { type Allows, hostOf } from "./allow-list.js";

const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR("2000::/3");
const NAT64 = ipaddr.IPv6.parseCIDR("64:ff9b::/96");

/** Azure serves each machine its secrets on an address of the public range. */
const AZURE_HOST = "168.63.129.16";

/** Only addresses that are known to be public pass, so a range that nobody thought of is refused. */
export function isPublic(address: string): boolean {
  if (!isIP(address) || address.includes("%")) return false;
  // The library reads ::1.2.3.4 as ::ffff:1.2.3.4, but not once it is spelt in hexadecimal.
  const parsed = ipaddr.process(isIP(address) === 6 ? hostOf(new URL(`http://[${address}]`)) : address);
  if (parsed instanceof ipaddr.IPv4) return parsed.range() === "unicast" && parsed.toString() !== AZURE_HOST;
  if (parsed.match(NAT64)) return isPublic(parsed.toByteArray().slice(12).join("."));
  return parsed.match(GLOBAL_IPV6) && parsed.range() === "unicast";
}

/** The parser turns every spelling of an address, such as 0x7f.1 or 2130706433, into the usual one. */
export function parseUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    throw new TSManusError("invalid_input", `${text} is not a URL that starts with https:// or http://.`);
  }
  if (url.username || url.password) throw new TSManusError("invalid_input", "A URL cannot hold a user or a password.");
  return url;
}

/** Gives the addresses that may be connected to. The name must not be looked up again: the answer could change. */
export async function checkedAddresses(
  url: URL,
  allows: Allows,
  lookUp: (host: string) => Promise<readonly string[]>,
): Promise<readonly string[]> {
  const host = hostOf(url);
  const addresses = isIP(host) ? [host] : await lookUp(url.hostname);
  const passed = addresses.filter((address) => isPublic(address) || allows(url, address));
  if (passed.length > 0) return passed;
  const advice = "If the task needs it, tell the user: only they can allow it.";
  throw new TSManusError("invalid_input", `${url.host} is a private, local or reserved address. ${advice}`);
}
