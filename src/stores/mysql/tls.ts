import { readFileSync } from "node:fs";
import type { SslOptions } from "mysql2";
import { messageOf, TSManusError } from "../../core/errors.js";

type Mode = "off" | "encrypt" | "verify-ca" | "verify-identity";

/** The values of MySQL's own clients, JDBC, Go, Prisma and PostgreSQL. A TLS that is only preferred is required. */
const VALUES: Readonly<Record<Mode, readonly string[]>> = {
  off: ["disable", "disabled", "false", "0", "off"],
  encrypt: ["require", "required", "prefer", "preferred", "skipverify", "acceptinvalidcerts"],
  "verify-ca": ["verifyca"],
  "verify-identity": ["verifyidentity", "verifyfull", "strict", "true", "1", "on"],
};
const MODE_NAMES = ["ssl", "sslmode", "tls", "usessl", "requiressl", "sslaccept"];
const FILE_NAMES: Readonly<Record<string, "ca" | "cert" | "key">> = {
  sslca: "ca",
  sslrootcert: "ca",
  sslcert: "cert",
  sslkey: "key",
};

const plain = (text: string): string => text.toLowerCase().replace(/[-_]/g, "");

function invalid(problem: string): TSManusError {
  const advice =
    "Use ?ssl-mode= with DISABLED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY, and ?ssl-ca= with a file's path";
  return new TSManusError("invalid_config", `The MySQL URL ${problem}. ${advice}.`);
}

/** The driver knows only its own `ssl=`, and with any other parameter for TLS it would connect in plain text. */
export function withTls(text: string): { uri: string; ssl?: SslOptions } {
  const url = new URL(text);
  const modes = new Set<string>();
  const files: SslOptions = {};
  for (const [name, value] of [...url.searchParams]) {
    if (!/ssl|tls|certificate/i.test(name)) continue;
    const mode = Object.keys(VALUES).find((each) => VALUES[each as Mode].includes(plain(value)));
    // The driver's JSON, or the name of one of its profiles.
    if (name === "ssl" && !mode && /^(\{|Amazon RDS$)/.test(value)) continue;
    const file = FILE_NAMES[plain(name)];
    if (file) files[file] = read(name, value);
    else if (mode && MODE_NAMES.includes(plain(name))) modes.add(mode);
    else throw invalid(`has a ${name} that is not understood`);
    url.searchParams.delete(name);
  }
  if (Object.keys(files).length > 0) modes.add(files.ca ? "verify-ca" : "encrypt");
  if ((modes.has("off") && modes.size > 1) || (modes.size > 0 && url.searchParams.has("ssl"))) {
    throw invalid("has settings for TLS that contradict each other");
  }
  if (modes.size === 0 || modes.has("off")) return { uri: url.href };
  const verifyIdentity = modes.has("verify-identity");
  return {
    uri: url.href,
    ssl: { ...files, verifyIdentity, rejectUnauthorized: verifyIdentity || modes.has("verify-ca") },
  };
}

function read(name: string, path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (cause) {
    throw invalid(`names a ${name} that cannot be read: ${messageOf(cause)}`);
  }
}
