import type { errorsEn } from "./errors-en.js";

export const errorsZh: typeof errorsEn = {
  codes: {
    network_error: "无法连接服务器。",
    bad_response: "无法识别服务器的响应，请稍后重试。",
    invalid_input: "服务器未接受这些内容。",
    unknown_agent: "服务器上已没有这个智能体，请换一个智能体开始新对话。",
    unauthenticated: "登录已失效。",
    forbidden: "你没有权限执行此操作。",
    not_found: "此内容已不存在，或你无权查看。",
    session_busy: "智能体仍在处理此对话。请等它完成，或点击“停止”。",
    idempotency_conflict: "修改前的内容已经发送过了，请刷新页面查看。",
    not_resumable: "此运行已无法继续，请发送新消息。",
    run_finished: "消息送达前智能体已经结束。再发送一次即可继续。",
    request_closed: "你的操作晚了一步，没有生效。",
    request_changed: "有新消息先到，因此尚未批准。请阅读后再处理。",
    body_too_large: "内容过大，无法发送。",
    input_too_large: "消息过长，超出了模型的上限。请缩短，或作为文件添加。",
    too_many_runs: "进行中的运行过多，请稍后重试。",
    too_many_streams: "连接此服务器的页面过多，请关闭一些标签页。",
    internal_error: "服务器出错了。管理员可以在日志中查到原因。",
    not_supported: "此服务器的存储不支持这项功能。",
    runtime_closed: "服务器正在重启，请稍后重试。",
    store_error: "服务器无法连接数据库，请稍后重试。",
  },
  answering: {
    forbidden: "你已无权处理此事项。",
    not_found: "此事项所属的对话已删除。",
  },
  editing: {
    forbidden: "你无权批准修改后的值。没有执行任何操作，此事项仍待处理。",
    invalid_input: "修改后的字段未通过检查，此事项仍待处理。",
    not_found: "此事项所属的对话已删除。",
  },
  days: { "invalid_input:from": "开始日期不能晚于结束日期。" },
  scheduling: {
    "invalid_input:cron": "Cron 表达式须由分、时、日、月、星期五个字段组成，且对应一个将会到来的时间。",
    invalid_input: "定时任务未能保存。",
  },
  askAdmin: "管理员可以凭“时间线”底部的追踪编号查到原因。",
  raise: "管理员可以提高上限后继续运行。",
  details: "详情",
};
