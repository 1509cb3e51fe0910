import type { IncomingHttpHeaders } from "node:http";
import { systemClock } from "../../core/clock.js";
import { hasCode, type Refusal, TSManusError } from "../../core/errors.js";
import { isRecord } from "../../core/json.js";
import { head } from "../../core/text.js";
import { parseJson } from "../parse-json.js";
import type { Endpoint } from "./endpoint.js";

/** What a provider said, whichever shape it chose. */
interface ErrorBody {
  /** The HTTP status, or the one that an error inside a stream names. */
  readonly status: number | undefined;
  /** Its `code`, `type` and `status` words. */
  readonly codes: string;
  readonly message: string;
  /** Google names its wait in the body. */
  readonly waitMs?: number | undefined;
}

/** A rule applies when any one of `codes`, `message` and `statuses` does, and `unless` is not in the message. */
interface Rule {
  readonly codes?: RegExp;
  readonly message?: RegExp;
  readonly unless?: RegExp;
  readonly statuses?: readonly number[];
  /** It applies only where the status says that the request itself is at fault. */
  readonly refusalOnly?: boolean;
  readonly verdict: "overflow" | "retry" | "fatal";
  readonly refusal?: Refusal;
  readonly cause: string;
  /** `KEY` stands for the place where the key is set. */
  readonly remedy: string;
}

/** An error within a stream can be as long as a reply, and may repeat the prompt. */
const MAX_READ_CHARS = 65_536;
const TAKES_NO_IMAGES = "takes no images for this model";
const REFUSED_REASONING = "refused earlier reasoning";
const REFUSED_SCHEMA = "refused a tool's schema";

/** The first rule that applies decides, so the specific come first. Prose is matched only where no code tells. */
const RULES: readonly Rule[] = [
  {
    codes: /context_length_exceeded|context_window_exceeded|OutofContext|exceed_context_size/i,
    message: new RegExp(
      [
        "exceeds? max message tokens",
        "exceeds? (the )?(available |model's )?(maximum )?context (window|size|length|limit)",
        "maximum (context|prompt) length",
        "context[ _](length|window)[ _]exceeded",
        "range of input length should be",
        "input token count.{0,40}exceeds the maximum",
        "(prompt|input) is too long",
        "exceeded model token limit",
        "longer than the (maximum model|model's context) length",
      ].join("|"),
      "i",
    ),
    verdict: "overflow",
    cause: "found the prompt too long",
    remedy: "Shorten the input, or set contextWindow to the model's real size.",
  },
  {
    codes: /insufficient_quota|QuotaExceeded|SetLimitExceeded|Overdue|Arrearage|billing|exceeded_current_quota/i,
    message: /insufficient (account )?(balance|credits)|credit balance is too low|API usage limits|余额不足|欠费/i,
    // DashScope's per-minute limit and Ark's full queue reuse the codes for an empty account.
    unless: /#token-limit|queue|排队/i,
    statuses: [402],
    verdict: "fatal",
    cause: "reports that the account's credit or quota is used up",
    remedy: "Check billing and spending limits in the provider's console.",
  },
  {
    codes: /ContentSecurityDetectionError/,
    verdict: "retry",
    cause: "could not check the content",
    remedy: "Try again later.",
  },
  {
    codes: /SensitiveContent|RiskDetection|content_?filter|content_policy|data_?inspection_?failed|moderation/i,
    message: new RegExp(
      [
        "content exists risk",
        "(inappropriate|sensitive|unsafe|prohibited)[ _]content",
        "content (management|filtering) policy",
        "(input|prompt) was flagged",
        "new_sensitive",
        "敏感(内容|词|信息)",
      ].join("|"),
      "i",
    ),
    verdict: "fatal",
    refusal: "text",
    cause: "blocked the content",
    remedy: "Its content filter will refuse the same text again, so reword the request.",
  },
  {
    codes: /request_too_large/i,
    message: /request too large/i,
    statuses: [413],
    verdict: "fatal",
    refusal: "unexplained",
    cause: "takes no request of this size",
    remedy: "Set a lower contextWindow or maxOutputTokens, or raise the account's limit.",
  },
  {
    codes: /Authentication|invalid_?api_?key|UNAUTHENTICATED/i,
    message: /API key (is )?(not valid|invalid|expired)|pass a valid API key/i,
    statuses: [401],
    verdict: "fatal",
    cause: "did not accept the API key",
    remedy: "Check KEY, and that the key belongs to this provider and region.",
  },
  {
    codes: /rate_?limit|overloaded|RequestBurstTooFast|InflightBatchsizeExceeded|Throttling|RESOURCE_EXHAUSTED/i,
    message: /#token-limit/,
    statuses: [429, 529],
    verdict: "retry",
    cause: "is limiting requests",
    remedy: "Try again later, or run fewer at once.",
  },
  {
    message: new RegExp(
      [
        "(not|no endpoints found that) support (image input|multimodal|vision)",
        "image input is not supported",
        "image_url is only supported by certain models",
        "unknown variant `image_url`",
        "is not a multimodal model",
        "at most 0 image",
        "unexpected item type in content",
        "missing data required for image input",
      ].join("|"),
      "i",
    ),
    verdict: "fatal",
    cause: TAKES_NO_IMAGES,
    remedy: "Set vision to false, or choose a model that sees.",
  },
  {
    message: /\b(use|only supported in) (the )?(\/?v1\/responses|Responses API)|not a chat model/i,
    verdict: "fatal",
    cause: "takes this request only through the Responses API",
    remedy: 'Set api to "responses", or end the URL with /responses.',
  },
  {
    codes: /invalid_encrypted_content/i,
    message: new RegExp(
      [
        "`(redacted_)?thinking`.{0,40}block|thinking block",
        "encrypted[ _]content.{0,200}(could not be|invalid|not valid)",
        "(invalid|corrupted) (thought[ _])?signature|thought[ _]signature is (not valid|invalid)",
        "item (with id )?.?rs_",
      ].join("|"),
      "i",
    ),
    // Some gateways sign whole requests.
    unless: /request signature/i,
    verdict: "fatal",
    refusal: "unexplained",
    cause: REFUSED_REASONING,
    remedy: "Begin a new session.",
  },
  {
    message: /model requires more system memory/i,
    verdict: "fatal",
    cause: "has too little memory for this model",
    remedy: "Set a lower contextWindow (for Ollama also OLLAMA_CONTEXT_LENGTH), or choose a smaller model.",
  },
  {
    codes: /invalid_function_parameters/i,
    message: new RegExp(
      [
        "(invalid|unsupported|not a valid) (json ?|tool |function )?schema",
        "schema (is invalid|conversion failed|is not supported)",
        "input_schema|function_declarations|functionDeclaration",
        "(tools?|functions?)\\b.{0,40}\\bparameters",
        "parse grammar",
      ].join("|"),
      "i",
    ),
    refusalOnly: true,
    verdict: "fatal",
    cause: REFUSED_SCHEMA,
    remedy: "Simplify the input of that tool, or leave the tool out.",
  },
  {
    codes: /image/i,
    message: /image|图片|图像/i,
    // Settings are at fault, whatever the model's name holds.
    unless: /\bmodel\b.{0,100}(not found|not exist)|(unknown|invalid|no such|not a valid) model/i,
    refusalOnly: true,
    verdict: "fatal",
    refusal: "image",
    cause: "refused an image",
    remedy: "Send it in another size or format.",
  },
  {
    codes: /ModelNotOpen|ServiceNotOpen/,
    verdict: "fatal",
    cause: "has not opened this model to the account",
    remedy: "Activate it in the Ark console.",
  },
  {
    codes: /ModelIDAccessDisabled/,
    verdict: "fatal",
    cause: "does not let this account call a model by its id",
    remedy: "Use an endpoint id (ep-...) as the model's name.",
  },
  {
    codes: /model_?not_?found|InvalidEndpointOrModel|DeploymentNotFound/i,
    message:
      /^model: \S+ $|\bmodel\b.{0,100}(not found|not exist)|(unknown|invalid|no such|not a valid) model|supported API model/i,
    verdict: "fatal",
    cause: "does not know the model",
    remedy: "Check the model's name, and that this account or server has it.",
  },
  {
    message: /does not support tools|enable-auto-tool-choice|requires --jinja|support tool use/i,
    verdict: "fatal",
    cause: "cannot call tools with this model",
    remedy: "Choose a model that can, or start the server with tool calling on.",
  },
  {
    statuses: [404, 405],
    verdict: "fatal",
    cause: "is not a model's address",
    remedy: "Check the URL, which often ends in /v1, and the model's name.",
  },
  {
    codes: /permission|AccessDenied|Forbidden/i,
    statuses: [403],
    verdict: "fatal",
    cause: "denied access",
    remedy: "Check that KEY may use this model from this region, and that no proxy is in the way.",
  },
  {
    statuses: [407],
    verdict: "fatal",
    cause: "is behind a proxy that wants a login",
    remedy: "Put the user and password in the URL in HTTPS_PROXY or HTTP_PROXY.",
  },
];

const SERVER_FAULT: Rule = { verdict: "retry", cause: "failed", remedy: "Try again later." };
const REFUSAL: Rule = {
  verdict: "fatal",
  refusal: "unexplained",
  cause: "refused the request",
  remedy: "Check the model's settings.",
};
const REDIRECT: Rule = { verdict: "fatal", cause: "has moved", remedy: "Set the URL to the new address." };

/** `body` is text or parsed JSON. An error that came under a 200 has no `status` and no `headers`. */
export function providerError(
  endpoint: Endpoint,
  body: unknown,
  status?: number,
  headers: IncomingHttpHeaders = {},
): TSManusError {
  const errorBody = readErrorBody(body, status);
  const rule = RULES.find((candidate) => applies(candidate, errorBody)) ?? ruleByStatus(errorBody);
  const said = endpoint.quote((rule === REDIRECT && String(headers.location ?? "").split("?")[0]) || errorBody.message);
  const tags = endpoint.quote(`${errorBody.status ? `HTTP ${errorBody.status}` : ""} ${errorBody.codes}`);
  const message =
    `${endpoint.label} ${rule.cause}${tags && ` (${tags})`}${said && `: "${said}"`}. ` +
    rule.remedy.replace("KEY", endpoint.keySetting);
  if (rule.verdict === "overflow") return new TSManusError("context_overflow", message, { status: errorBody.status });

  const override = headers["x-should-retry"];
  const retryable = override === "true" || (override !== "false" && rule.verdict === "retry");
  const retryAfterMs = retryable ? (requestedWaitMs(headers) ?? errorBody.waitMs) : undefined;
  const refusal = refusalOf(rule, errorBody);
  return new TSManusError("model_error", message, { retryable, retryAfterMs, status: errorBody.status, refusal });
}

/** A content filter often says which side it stopped, and whether an image was the cause. */
function refusalOf({ refusal }: Rule, { codes, message }: ErrorBody): Refusal | undefined {
  if (refusal !== "text") return refusal;
  const words = `${codes} ${message}`;
  if (/\boutput/i.test(words) && !/\binput/i.test(words)) return "reply";
  return /image/i.test(words) ? "image" : "text";
}

export function refusesImages(error: unknown): error is TSManusError {
  return hasCode(error, "model_error") && error.message.includes(TAKES_NO_IMAGES);
}

/** Signed or encrypted reasoning in the history is void, or was made by another model or account. */
export function refusesReasoning(error: unknown): error is TSManusError {
  return hasCode(error, "model_error") && error.message.includes(REFUSED_REASONING);
}

export function refusesSchema(error: unknown): error is TSManusError {
  return hasCode(error, "model_error") && error.message.includes(REFUSED_SCHEMA);
}

function applies(rule: Rule, { status, codes, message }: ErrorBody): boolean {
  if (rule.refusalOnly && ![undefined, 400, 422].includes(status)) return false;
  if (rule.unless?.test(message)) return false;
  return Boolean(rule.codes?.test(codes) || rule.message?.test(message) || (status && rule.statuses?.includes(status)));
}

function ruleByStatus({ status, codes }: ErrorBody): Rule {
  // With no status the server had accepted the request, so the fault is its own unless it says otherwise.
  if (status === undefined) return /invalid|bad_?request|MissingParameter/i.test(codes) ? REFUSAL : SERVER_FAULT;
  if (status < 400) return REDIRECT;
  return status === 408 || status === 409 || status >= 500 ? SERVER_FAULT : REFUSAL;
}

function readErrorBody(body: unknown, status: number | undefined): ErrorBody {
  const parsed = typeof body === "string" ? parseJson(body.trim().replace(/^(event:.*[\r\n]\s*)?data:/, "")) : body;
  const outer: unknown = Array.isArray(parsed) ? parsed[0] : parsed;
  if (!isRecord(outer)) return { status, codes: "", message: describeText(String(body)) };
  const error = isRecord(outer.error) ? outer.error : outer;
  const marks = [error.code, error.type, error.status, error.status_code];
  const said = error.message ?? error.error ?? error.detail ?? error.msg ?? error;
  // OpenRouter's own message only says that its upstream failed.
  const upstream = isRecord(error.metadata) ? error.metadata.raw : undefined;
  const details = Array.isArray(error.details) ? error.details.filter(isRecord) : [];
  const waitS = Number.parseFloat(String(details.find((detail) => detail.retryDelay)?.retryDelay));
  return {
    status: status ?? marks.map(Number).find((mark) => Number.isInteger(mark) && mark >= 400 && mark < 600),
    codes: [...new Set(marks.filter((mark) => typeof mark === "string"))].join(" "),
    message: [said, upstream ?? ""]
      .map((part) => head(typeof part === "string" ? part : JSON.stringify(part), MAX_READ_CHARS))
      .join(" "),
    waitMs: waitS >= 0 ? waitS * 1000 : undefined,
  };
}

/** A page's markup is no use in a message, and its prose must not be taken for the provider's. */
export function describeText(text: string): string {
  if (!text.trimStart().startsWith("<")) return text;
  const title = /<(?:title|h1|h2)>([^<]{1,200})</i.exec(text)?.[1];
  return title ? `an HTML page (${title.trim()})` : "an HTML page";
}

function requestedWaitMs(headers: IncomingHttpHeaders): number | undefined {
  const ms = Number.parseFloat(String(headers["retry-after-ms"]));
  if (ms >= 0) return ms;
  const after = headers["retry-after"];
  if (!after) return undefined;
  const wait = Number.isNaN(Number(after)) ? Date.parse(after) - systemClock.now() : Number(after) * 1000;
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}
