/**
 * One concept a line. The words before the bar name it, in a tool or in a request. Those after the bar only suggest it,
 * and count in a request alone: "umbrella" asks for the weather, but a shop that sells them is no weather tool.
 */
export const LEXICON = `
search find lookup query browse locate discover seek 搜索 查找 查询 检索 搜 找 查 | look explore suggest recommend
get fetch retrieve obtain show view display read 获取 查看 读取 显示 | see check give 看看
list enumerate 列出 列表 清单 | 哪些
create add new make insert generate 创建 新建 新增 添加 生成 建 加 | build
update edit modify change alter rename 更新 修改 编辑 更改 变更 改 | replace correct adjust switch 换
delete remove erase clear drop discard 删除 移除 清除 清空 删 | wipe rid
cancel revoke abort 取消 撤销 撤回
start launch begin open enable activate 启动 打开 开启 开始 启用
stop close halt disable pause shutdown terminate 停止 关闭 暂停 禁用 | kill quit 关掉 关
restart reboot 重启
run execute invoke 运行 执行 | 跑
send post forward submit 发送 转发 提交 发 | 发给
save store persist 保存 存储
copy duplicate clone 复制 拷贝 克隆
move relocate 移动 迁移
upload 上传
download export 下载 导出
convert conversion transform 转换 换算 | 转成 换成
compare comparison diff difference 比较 对比 差异 | versus vs
summarize summary overview abstract 总结 摘要 概括 概览 | tldr recap
analyze analysis analytics 分析
verify validate 验证 校验 核实
approve approval 审批 批准 审核 | reject 驳回
book reserve reservation 预订 预约 预定 订
buy purchase checkout 购买 下单 买
order 订单 | 单号
pay payment 支付 付款 缴费 付 | owe debit
transfer transaction remit 转账 汇款 交易 | wire
money amount fund cash 金额 资金 钱 | dollar buck euro
refund reimburse 退款 退货 退钱 退票
price cost fare fee 价格 费用 价钱 票价 | cheap expensive affordable budget 便宜
invoice bill receipt 发票 账单 收据
expense spending 报销 支出 开销
bank 银行 | savings deposit withdraw 存款
balance 余额
loan mortgage 贷款 房贷 | borrow interest 利率
stock ticker equity 股票 股价 行情 | shares nasdaq dividend invest 基金 大盘
currency forex 汇率 货币 外汇 | exchange usd eur gbp cny jpy euro yen yuan 美元 欧元 日元 人民币
crypto cryptocurrency 加密货币 | bitcoin btc ethereum 比特币
tax 税 税率 个税
insurance 保险 | 理赔 保单
product item goods merchandise 商品 产品 | shirt shoe dress jacket laptop
shop shopping store retail 商店 购物 店铺 | grocery mall supermarket
cart basket 购物车
inventory stock warehouse 库存 仓库 | restock 缺货 有货 现货
coupon discount promotion voucher 优惠 折扣 优惠券
shipment shipping delivery parcel courier 快递 物流 配送 包裹 发货 运单 | package arrive 送到
weather forecast 天气 预报 气象 | rain rainy snow sunny cloudy wind windy storm humidity umbrella temperature climate hot cold 下雨 下雪 雨 伞 雨伞 气温 冷 热 台风
temperature thermostat 温度 气温 | celsius fahrenheit degree warm
location place city address 位置 地点 城市 地址 | nearby near town 附近 哪里
map route direction navigate navigation 地图 路线 导航 | distance far 多远
coordinate latitude longitude geocode 坐标 经度 纬度 | gps
travel trip journey itinerary 旅行 旅游 行程 出行 出差 | vacation holiday
flight airline airfare 航班 机票 航空 | fly plane airplane airport economy nonstop layover 飞机 飞 机场
train rail railway 火车 高铁 列车 动车 | 车次
bus coach 公交 巴士 大巴
taxi cab ride rideshare 打车 出租车 叫车 网约车 | driver lift
car vehicle automobile 汽车 车辆 车 | sedan suv hatchback truck drive
rent rental lease hire 租 租赁 出租 租房 租车
hotel accommodation lodging motel hostel 酒店 宾馆 住宿 民宿 旅馆 | room stay night suite 房间 入住
house home apartment property flat condo 房子 房屋 公寓 房产 房源 | bedroom bed bath bathroom estate
attraction sightseeing landmark 景点 景区 | museum park tourist monument visit 博物馆 公园 好玩
restaurant eatery diner cafe 餐厅 饭店 餐馆 | eat dine dinner lunch breakfast brunch hungry table cuisine food 吃 吃饭 火锅
food meal dish menu 食物 美食 菜品 外卖 菜单 | eat hungry pizza burger sandwich salad noodle snack 吃 饿
drink beverage 饮料 饮品 | coffee tea latte juice milk 咖啡 奶茶
recipe cook 菜谱 食谱 烹饪 | bake ingredient 做法
ticket 票 门票 车票 | seat admission
movie film cinema 电影 影片 影院 | watch comedy thriller horror drama documentary actor starring director
music song track album 音乐 歌曲 歌 专辑 | listen singer artist band playlist tune jazz rock pop 听 歌手
play playback stream 播放 放 | watch listen
video clip 视频 | footage
event 活动 事件 | concert festival gig performance match 演出 演唱会
sport game match 体育 比赛 赛事 | football soccer basketball baseball tennis league score 足球 篮球 比分
news headline 新闻 资讯 头条 | breaking happening 热点
web internet online 网页 网络 互联网 网上 联网 | google 百度
url link website site webpage 链接 网址 网站
browser 浏览器 | click tab scroll 点击
paper publication literature 论文 文献 | research scholar
book novel 图书 书籍 书 小说 | author
email mail inbox 邮件 邮箱
message sms chat 消息 短信 聊天 私信 | text reply 回复
notify notification alert 通知 告警 报警 推送
phone telephone mobile 电话 手机 | call dial
contact 联系人 通讯录 联系
calendar schedule agenda 日历 日程 安排 | busy 有空
meeting appointment 会议 预约 开会 | meet
alarm reminder remind timer 闹钟 提醒 定时 | wake countdown 叫醒 起床
task todo 任务 待办 | deadline chore
note memo 笔记 备忘 便签 | jot
date day 日期 | 几号
time clock timezone 时间 时区 | 几点
current latest recent now 当前 最新 最近 现在 实时
history log record 历史 日志 记录 | past previous
status state progress 状态 进度
detail information info 详情 详细 信息
count total quantity 数量 统计 总数 | many
user account profile member 用户 账号 账户 会员
customer client 客户 顾客
employee staff colleague 员工 同事 人员
company organization business 公司 企业 组织
team group department 团队 群 部门
leave vacation 请假 休假 年假
salary payroll wage 工资 薪资
job career vacancy 职位 招聘 岗位 | resume hiring 简历
login signin authenticate authentication 登录 认证 | logout
password credential 密码 凭证
permission role access privilege 权限 角色 授权
setting configuration config configure preference 设置 配置
help support faq 帮助 客服 | troubleshoot
agent human operator representative 人工
issue bug ticket incident 工单 缺陷 故障 问题
error exception failure 错误 异常 报错 | crash broken
review rating feedback comment 评价 评论 评分 反馈
file 文件 | attachment 附件
folder directory dir 目录 文件夹
document doc documentation manual 文档 手册 | pdf
spreadsheet sheet excel csv 表格 | row column
report 报告 报表 周报
chart plot graph diagram 图表 | visualize histogram 柱状图 折线图
image picture photo 图片 图像 照片 图 | draw paint illustration portrait screenshot 画 截图
audio sound voice speech 音频 语音 声音 | speak aloud narrate transcribe 朗读 录音
volume 音量 | loud louder quiet mute
translate translation 翻译 | english chinese french spanish german japanese 英文 英语 中文 日语 译成
language 语言
definition define dictionary meaning 定义 词典 释义 | mean 意思
calculate compute calculator math arithmetic 计算 算 数学 | equation percent sqrt
sum add addition plus 求和 相加 总和
multiply product multiplication 乘 乘法
divide division quotient 除以 除法
average mean 平均 均值
database db sql 数据库 | postgres mysql sqlite
code script program 代码 脚本 程序 | python javascript
command shell terminal cmd 命令 终端 | bash
repository repo git 仓库 | commit branch merge 分支
project 项目
deploy release publish 部署 发布 上线 | rollback 回滚
server host machine instance 服务器 主机 实例 | vm
app application software 应用 软件
monitor metric 监控 指标 | cpu latency uptime
network 网络 | wifi dns router ip
security vulnerability 安全 漏洞 | malware threat virus
backup snapshot 备份 快照 | restore 恢复
version 版本
device appliance 设备 家电 | tv conditioner fan washer 空调 电视
light lamp 灯 灯光 | bright dim brightness 亮度
doctor physician medical clinic hospital 医生 医院 医疗 挂号 | dentist therapist psychologist symptom sick checkup 看病
medicine medication drug prescription 药 药品 处方 | pill
exercise workout fitness 运动 健身 锻炼 | calorie gym
salon barber hairdresser stylist 理发 美发 | hair haircut
clean housekeeping 保洁 打扫 清洁 家政 | maid housekeeper laundry
repair fix maintenance 维修 修理 修复
course class lesson 课程 | student exam 考试
law legal contract 法律 合同 | lawyer 律师
`;
