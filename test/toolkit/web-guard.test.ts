import { expect, test } from "vitest";
import { allowList } from "../../src/toolkit/web/allow-list.js";
import { checkedAddresses, isPublic, parseUrl } from "../../src/toolkit/web/guard.js";

// Nothing here opens a socket or looks a name up.
const words = (text) => text.trim().split(/\s+/);
const check = async (url, allow: string[] = [], answers: string[] = []) =>
  checkedAddresses(parseUrl(url), allowList(allow), async () => answers);

test("private, local and reserved addresses are not public", () => {
  const addresses = words(`
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.255.254 168.63.129.16 169.254.169.254
    172.16.0.1 172.31.255.255 192.0.0.192 192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 ::127.0.0.1 ::7f00:1 ::8.8.8.8 ::ffff:10.0.0.1 ::ffff:a9fe:a9fe ::ffff:0:7f00:1 64:ff9b::a00:1 64:ff9b:1::1
    2001::1 2001:db8::1 2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1 4000::1 nonsense`);
  expect(addresses.filter(isPublic)).toEqual([]);
});

test("public addresses are, also next to those ranges and through NAT64", () => {
  const addresses = words(
    "8.8.8.8 11.0.0.0 100.128.0.1 172.32.0.1 223.5.5.5 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808",
  );
  expect(addresses.filter((address) => !isPublic(address))).toEqual([]);
});

test.each(
  words(`2130706433 0x7f000001 0x7f.1 0177.0.0.1 127.1 127.0.0.1. 0 %31%32%37.0.0.1 １２７。０。０。１ 0xA9FEA9FE
    [::ffff:127.0.0.1] [0:0:0:0:0:0:0:1] 10.0.0.1\\@example.com`),
)("the literal %s is refused, whatever DNS would say", async (host) => {
  await expect(check(`http://${host}/`, [], ["8.8.8.8"])).rejects.toThrow(/private, local or reserved/);
});

test.each(["file:///etc/hosts", "ftp://example.com", "example.com", "data:,x", "http://me:pw@example.com"])(
  "%s is refused",
  (url) => expect(check(url, [], ["8.8.8.8"])).rejects.toMatchObject({ code: "invalid_input" }),
);

test("of a name's addresses only the public ones are used", async () => {
  expect(await check("http://a.test", [], ["10.0.0.1", "8.8.8.8", "::1"])).toEqual(["8.8.8.8"]);
  await expect(check("http://a.test", [], ["10.0.0.1"])).rejects.toThrow(/a.test is a private/);
});

test.each([
  ["Wiki.Internal", "http://wiki.internal.:81/", "http://x.wiki.internal/"],
  ["wiki.internal:80", "http://wiki.internal/", "https://wiki.internal/"],
  ["10.1.0.0/16", "http://a.test/", "http://10.2.0.1/"],
  ["10.1.2.3:3000", "http://a.test:3000/", "http://10.1.2.3:3001/"],
  ["::1", "http://[::1]:8/", "http://127.0.0.1/"],
  ["[fd00::1]:8", "http://[fd00::1]:8/", "http://[fd00::1]:9/"],
  ["fd00::/8", "http://[fd00::1]/", "http://[fe80::1]/"],
])("allowing %s lets %s through, and not %s", async (entry, allowed, other) => {
  expect(await check(allowed, [entry], ["10.1.2.3"])).toHaveLength(1);
  await expect(check(other, [entry], ["10.1.2.3"])).rejects.toThrow(/private/);
});

test.each(["", "*.corp", "http://wiki", "10.0.0.0/33", "wiki/8", "a b", 7])("%j cannot be allowed", (entry: any) => {
  expect(() => allowList([entry])).toThrow(/cannot allow/);
});
