/** A value in a request, and the word that a tool which takes such a value would use. Every repeat is bounded. */
const SHAPES: readonly (readonly [RegExp, string])[] = [
  [/\bhttps?:\/\/|\bwww\.|(?<!@[\w.-]{1,40})\w\.(?:com|org|net|io|cn)\b/i, "url"],
  [/\w@[\w-]{1,63}\.\w/, "email"],
  [/\b\d{1,3}(?:\.\d{1,3}){3}\b/, "ip"],
  [
    /\w\.(?:txt|md|json|ya?ml|xml|html|log|zip|pdf|docx?|xlsx?|csv|py|[jt]s)\b|(?:^|\s)[~.]{0,2}\/\w|\b[a-z]:\\/i,
    "file",
  ],
  [/\.(?:xlsx?|csv)\b/i, "spreadsheet"],
  [/\.(?:png|jpe?g|gif|webp|svg)\b/i, "image"],
  [/\.(?:mp3|wav|flac|m4a)\b/i, "audio"],
  [/\.(?:mp4|mov|mkv|avi)\b/i, "video"],
  [
    /\b\d{4}[-./]\d\d?[-./]\d|\b\d\d?\/\d\d?\/\d\d|\d(?:st|nd|rd|th)\b|\d月|[今明后昨][天晚]|(?:周|星期)[一二三四五六日末]/,
    "date",
  ],
  [/\b(?:today|tonight|tomorrow|yesterday|weekend|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b/i, "date"],
  [/\b(?:january|february|march|april|june|july|august|september|october|november|december)\b/i, "date"],
  [/\d:\d\d|\d ?[ap]\.?m\b|o'systemClock|[\d一二三四五六七八九十两]点/i, "time"],
  [/[$€£¥] ?\d|\d ?(?:[$€元块]|dollars?|bucks|euros?|usd|rmb)/i, "amount"],
  [/\d\.\d{3,12}°? ?[NS]?, ?-?\d{1,3}\.\d{3}/, "coordinate"],
  [/\+\d[\d -]{8}|\b1[3-9]\d{9}\b|\b\d{3}-\d{3}-\d{4}\b/, "phone"],
  [/\d ?[+*×÷^] ?\(?\d|\d [-/] \d/, "calculate"],
  [/\bselect\b.{1,200}\bfrom\b/i, "sql"],
  [/\b(?:in|near|around) [A-Z][a-z]|[a-z], ?[A-Z]{2}\b/, "city"],
  [/\bfrom [A-Z].{1,40} to [A-Z]|从.{1,8}[到去飞]/, "destination"],
  [/^\s{0,8}(?:who|what|when|where|why|which|how)\b|是谁|是什么|什么是|为什么/i, "web"],
];

/** Words for the kinds of value that a request holds. */
export function shapesIn(text: string): string[] {
  return SHAPES.filter(([shape]) => shape.test(text)).map(([, word]) => word);
}
