import { tail } from "../../core/text.js";
import type { CodeExit } from "./code-process.js";
import { describeLimit, type Limits } from "./limits.js";

const SEARCHED_CHARS = 3000;

const NO_NETWORK =
  "Sandbox limit: code has no network, but for allowed hosts through HTTPS_PROXY. Retrying will not help.";
const NO_SERVER = "Sandbox limit: code has no network, and on localhost only the servers that this run has running.";
const READ_ONLY = "Sandbox limit: code can write only in the workspace, and not to its protected files.";
const HIDDEN = "Sandbox limit: protected files, such as .env, are hidden from code.";

/** An error as a program prints it. Where the code did not fail, the same words may be data, such as a log's lines. */
const ERROR_FORM = /\[Errno -?\d|^(?:curl|wget|bash|cat|touch|mkdir|cp|fatal|npm error)\b|MemoryError/;

/** Names the limits of the sandbox that lie behind the errors at the end of the output. */
export function limitsMet({ output, code }: CodeExit, limits: Limits): string[] {
  const lines = tail(output, SEARCHED_CHARS).split("\n");
  const errors = lines.filter((line) => code !== 0 || ERROR_FORM.test(line)).join("\n");
  const causes: [sign: RegExp, remark: string][] = [
    [/in name resolution|Name or service not known|Network is unreachable/, NO_NETWORK],
    [/resolve host|EAI_AGAIN|ENOTFOUND|ENETUNREACH/, NO_NETWORK],
    [/Connection refused|Failed to connect to|ECONNREFUSED/, NO_SERVER],
    [/Read-only file system|EROFS/, READ_ONLY],
    [/Permission denied: '.{0,200}\.env|\.env\S{0,40}: Permission denied/, HIDDEN],
    [
      /MemoryError|Unable to allocate|annot allocate|out of memory|bad_alloc|allocation failed|^Killed$/m,
      describeLimit(limits, "memoryMb"),
    ],
    [
      /can't start new thread|fork: .{0,10}Resource temp|BlockingIOError: \[Errno 11] Res/,
      describeLimit(limits, "processes"),
    ],
    [/No space left on device|ENOSPC/, `${describeLimit(limits, "tempMb")} Or the disk is full.`],
    [/File too large|File size limit exceeded|EFBIG/, describeLimit(limits, "workspaceMb")],
  ];
  return [...new Set(causes.filter(([sign]) => sign.test(errors)).map(([, remark]) => remark))];
}
