import picomatch from "picomatch";
import { messageOf, TSManusError } from "../../core/errors.js";

export function contentPattern(pattern: string, ignoreCase: boolean | undefined): RegExp {
  // Models write Python's and grep's way of ignoring case.
  const source = pattern.replace(/^\(\?i\)/, "");
  const flags = ignoreCase || source !== pattern ? "i" : "";
  try {
    // Unicode mode refuses needless escapes such as \- and \", so it is only for patterns that need it.
    const isUnicode = /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(source);
    return new RegExp(source.normalize(), isUnicode ? `${flags}u` : flags);
  } catch (cause) {
    const advice = "Use JavaScript's syntax, with a backslash before each of ()[]{}.*+?^$| that stands for itself.";
    throw new TSManusError("invalid_input", `${messageOf(cause)}. ${advice}`, { cause });
  }
}

/** Matches paths in any letter case. A glob without a slash stands for names at any depth. */
export function namePattern(glob: string): RegExp {
  const [, not, rest = ""] = /^(!(?!\())?(.*)$/s.exec(glob.normalize()) ?? [];
  // In a file's name, such as "report (1).csv", brackets are no group.
  const literal = rest.replace(/(?<!\\)[()]/g, "\\$&");
  try {
    return picomatch.makeRe(`${not ?? ""}${rest.includes("/") ? "" : "**/"}${literal}`, { dot: true, nocase: true });
  } catch (cause) {
    throw new TSManusError("invalid_input", `glob is not valid: ${messageOf(cause)}`, { cause });
  }
}
