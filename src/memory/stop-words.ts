/** Words that say nothing about a memory's subject. "User" is one, since most memories are about the user. */
const ENGLISH = `
  a about after again all also am an and any anything are aren't as at be because been before being both but by can
  can't cannot could couldn't did didn't do does doesn't doing don't during each else ever every for from get give got
  had has have haven't having he hello help her here hers hi him his how i if in into is isn't it its just know let
  make makes me might mine more most much must my myself need no nor not now of off ok okay on once one only onto or other our
  ours out over own please really same shall she should so some something such tell than thank thanks that the their
  theirs them then there these they thing things this those through to too under until up upon us user very want was
  wasn't we were what when where whether which while who whom whose why will with won't would yes you your yours`;

const CHINESE = `
  的 地 得 了 着 过 吗 呢 吧 啊 呀 哦 嘛 啦 么 是 在 有 和 与 及 或 也 都 就 还 又 才 很 多 最 更 不 没 别 请 把 被 给 让
  对 从 向 到 为 以 于 之 而 但 并 且 我 你 您 他 她 它 咱 们 这 那 哪 谁 啥 个 些 一 几 要 会 能 想 可 该 来 去 上 下 里
  中 好 做 用 说 帮 什么 怎么 怎样 怎么样 为什么 如何 多少 哪里 哪儿 哪些 这里 那里 这样 那样 我们 你们 他们 她们 咱们
  自己 可以 可能 应该 需要 能够 已经 现在 时候 如果 因为 所以 但是 而且 或者 还是 然后 以及 关于 是否 没有 一下 一些
  知道 告诉 记得 请问 你好 您好 谢谢 麻烦 帮忙 东西 事情 用户 用戶 這 們 個 嗎 沒 對 會 為 與 什麼 怎麼`;

export const STOP_WORDS: ReadonlySet<string> = new Set(`${ENGLISH} ${CHINESE}`.trim().split(/\s+/));
