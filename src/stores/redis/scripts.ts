import { COUNTS } from "../../core/ledger.js";
import { JOB_FIELDS } from "../job-index.js";
import { PAGE_CHARS, PAGE_ROWS } from "../pages.js";
import { TIME_DIGITS } from "./jobs.js";
import type { Script } from "./server.js";

/**
 * The keys of format 2, after the prefix:
 *
 *   format             its version
 *   journal:SESSION    a stream, in which the entry with seq N has the id N-0
 *   sessions           a sorted set of the sessions' names
 *   checkpoints        a hash from a session's name to its last checkpoint
 *   run:ID             a hash: the record, the lease, the run's number, what lists select by, and the lists that hold it
 *   runs:LIST          a sorted set of ids; see lists.ts
 *   runs:due           a sorted set of the roots' ids, by `wakeAt`; runs:children-due has the other runs
 *   last-run           the last number given to a run
 *   claim:KEY          a hash: the claim, and its holder while it has no result
 *   claims             a sorted set of the claims' keys
 *   job:ID             a hash: the job, its version, what lists select by, and the lists that hold it
 *   jobs:LIST          a sorted set of ids; see jobs.ts
 *   ledger:rows:TENANT a hash from a row's key to its counts and, after a line break, its user; see ledger.ts
 *   ledger:LIST:TENANT a sorted set of those keys: `by_account` as they are, and `by_time` each after its time
 *   ledger:tenants     a set of the tenants that have rows
 */
export const FORMAT = 2;

/** A script blocks the server, so a list that finds few of the items it looks at goes on in another call. */
const MAX_SEEN = 2_000;

/** Rows of the ledger that one script reads. */
export const LEDGER_PAGE = 1_000;

/** Lua for a list of names. */
const JOB_FIELD_NAMES = JOB_FIELDS.map((field) => `'${field}'`).join(", ");

function script(name: string, body: string): Script {
  const prelude = `
    local prefix, call = KEYS[1], redis.call
    local function now()
      local time = call('TIME')
      return time[1] * 1000 + math.floor(time[2] / 1000)
    end
    local function found(id, time)
      local run = call('HMGET', prefix .. 'run:' .. id, 'record', 'leaseUntil', 'number')
      return run[1] and { run[1], (tonumber(run[2]) or 0) > time and 1 or 0, run[3] }
    end`;
  return { name, lua: `${prelude}\n${body}` };
}

export const GET_FORMAT = script("format", "return call('GET', prefix .. 'format') or 0");

/**
 * One step of making the store, or of bringing it from format 1, where `runs:due` held child runs too. It takes a cursor
 * and gives the next, which is 0 at the end. A step does no harm when it is repeated, by any process.
 */
export const MIGRATE = script(
  "migrate",
  `if (tonumber(call('GET', prefix .. 'format')) or 0) >= ${FORMAT} then return 0 end
  local cursor, due = unpack(call('ZSCAN', prefix .. 'runs:due', ARGV[1], 'COUNT', 500))
  for place = 1, #due, 2 do
    if call('HGET', prefix .. 'run:' .. due[place], 'isChild') == '1' then
      call('ZADD', prefix .. 'runs:children-due', due[place + 1], due[place])
      call('ZREM', prefix .. 'runs:due', due[place])
    end
  end
  if cursor == '0' then call('SET', prefix .. 'format', ${FORMAT}) end
  return cursor`,
);

/**
 * Takes a list of `Write` whose texts are places in ARGV, and gives each one's outcome or error. Redis undoes nothing,
 * so all of a write's conditions are checked before its first change. A script that has written is not refused memory.
 */
export const WRITE = script(
  "write",
  `local function holds(change)
    local held = call('HMGET', prefix .. 'claim:' .. change.key, 'holder', 'claim')
    if change.mustBeFree then return not held[2] end
    return not change.mustBeHeldBy or held[1] == change.mustBeHeldBy
  end

  local function changeClaim(change)
    local key = prefix .. 'claim:' .. change.key
    if change.claim then
      call('ZADD', prefix .. 'claims', 0, change.key)
      call('HSET', key, 'claim', ARGV[change.claim])
      if change.holder then call('HSET', key, 'holder', change.holder) else call('HDEL', key, 'holder') end
    else
      call('ZREM', prefix .. 'claims', change.key)
      call('DEL', key)
    end
  end

  local function setOf(lists)
    local set = {}
    for name in string.gmatch(lists or '', '[^\\n]+') do set[name] = true end
    return set
  end

  local function jobHolds(change)
    local version = call('HGET', prefix .. 'job:' .. change.id, 'version')
    if change.mustBeAbsent then return not version end
    return not change.mustHaveVersion or version == change.mustHaveVersion
  end

  local function changeJob(change)
    local key, job = prefix .. 'job:' .. change.id, change.job
    local earlier = call('HMGET', key, 'lists', 'due')
    local left = setOf(earlier[1])
    call('DEL', key)
    if earlier[2] then call('ZREM', prefix .. 'jobs:due', earlier[2]) end
    if job then
      call('HSET', key, 'job', ARGV[job.text], 'version', job.version, 'lists', job.lists)
      for _, name in ipairs({ 'due', ${JOB_FIELD_NAMES} }) do
        if job[name] then call('HSET', key, name, job[name]) end
      end
      if job.due then call('ZADD', prefix .. 'jobs:due', 0, job.due) end
      for name in pairs(setOf(job.lists)) do
        if left[name] then left[name] = nil else call('ZADD', prefix .. 'jobs:' .. name, 0, change.id) end
      end
      call('SETNX', prefix .. 'format', ${FORMAT})
    end
    for name in pairs(left) do call('ZREM', prefix .. 'jobs:' .. name, change.id) end
  end

  local function putRun(run)
    local key = prefix .. 'run:' .. run.id
    local earlier = call('HMGET', key, 'number', 'lists', 'wakeAt')
    local number = earlier[1] or call('INCR', prefix .. 'last-run')
    call('HSET', key, 'number', number, 'record', ARGV[run.record], 'lists', run.lists, 'tenant', run.tenant,
      'user', run.user, 'session', run.session, 'isChild', run.isChild, 'status', run.status,
      'hasRequests', run.hasRequests, 'wakeAt', run.wakeAt or '', 'owner', run.owner or '')
    if run.leaseMs then call('HSET', key, 'leaseUntil', now() + run.leaseMs) end
    local left = setOf(earlier[2])
    for name in pairs(setOf(run.lists)) do
      if left[name] then left[name] = nil else call('ZADD', prefix .. 'runs:' .. name, number, run.id) end
    end
    for name in pairs(left) do call('ZREM', prefix .. 'runs:' .. name, run.id) end
    local due = run.isChild == 1 and 'runs:children-due' or 'runs:due'
    if run.wakeAt then call('ZADD', prefix .. due, run.wakeAt, run.id)
    elseif tonumber(earlier[3]) then call('ZREM', prefix .. due, run.id) end
  end

  local function spend(row)
    local rows, counts = prefix .. 'ledger:rows:' .. row.tenant, row.counts
    local earlier = call('HGET', rows, row.key)
    if earlier then
      local read = string.gmatch(earlier, '%S+')
      for place, count in ipairs(counts) do counts[place] = count + read() end
    else
      call('ZADD', prefix .. 'ledger:by_account:' .. row.tenant, 0, row.key)
      if row.byTime then call('ZADD', prefix .. 'ledger:by_time:' .. row.tenant, 0, row.byTime) end
      call('SADD', prefix .. 'ledger:tenants', row.tenant)
    end
    call('HSET', rows, row.key, string.format('${COUNTS.map(() => "%.17g").join(" ")}\\n', unpack(counts)) .. row.user)
  end

  local function erase(name)
    for _, id in ipairs(call('ZRANGE', prefix .. 'runs:by_session:' .. name, 0, -1)) do
      local key = prefix .. 'run:' .. id
      for list in pairs(setOf(call('HGET', key, 'lists'))) do call('ZREM', prefix .. 'runs:' .. list, id) end
      call('ZREM', prefix .. 'runs:due', id)
      call('ZREM', prefix .. 'runs:children-due', id)
      call('UNLINK', key)
    end
    call('UNLINK', prefix .. 'journal:' .. name)
    call('ZREM', prefix .. 'sessions', name)
    call('HDEL', prefix .. 'checkpoints', name)
  end

  local function write(item)
    local journal = item.name and prefix .. 'journal:' .. item.name
    if journal then
      local head = call('XLEN', journal)
      if item.erases and head == 0 then return 'stored' end
      if head ~= item.head then return 'seq_conflict' end
    end
    for _, change in ipairs(item.claims or {}) do
      if not holds(change) then return 'claim_conflict' end
    end
    if item.jobs then
      for _, change in ipairs(item.jobs) do
        if not jobHolds(change) then return 'claim_conflict' end
      end
    end
    if item.erases then erase(item.name) end
    for place, entry in ipairs(item.entries or {}) do
      call('XADD', journal, (item.head + place) .. '-0', 'entry', ARGV[entry])
    end
    if item.entries and item.head == 0 then
      call('ZADD', prefix .. 'sessions', 0, item.name)
      -- The server may have been emptied since the store was opened.
      call('SETNX', prefix .. 'format', ${FORMAT})
    end
    if item.checkpoint then call('HSET', prefix .. 'checkpoints', item.name, item.checkpoint) end
    if item.run then putRun(item.run) end
    for _, change in ipairs(item.claims or {}) do changeClaim(change) end
    if item.jobs then
      for _, change in ipairs(item.jobs) do changeJob(change) end
    end
    for _, row in ipairs(item.spending or {}) do spend(row) end
    return 'stored'
  end

  local outcomes = {}
  for place, item in ipairs(cjson.decode(ARGV[1])) do
    local isDone, outcome = pcall(write, item)
    outcomes[place] = isDone and outcome or '!' .. (type(outcome) == 'table' and outcome.err or outcome)
  end
  return outcomes`,
);

/** A few entries at a time, so that it stops soon after the page is full. */
export const READ = script(
  "read",
  `local after, last, texts, size = tonumber(ARGV[2]), ARGV[2] + ARGV[3], {}, 0
  while after + #texts < last do
    local some = call('XRANGE', prefix .. 'journal:' .. ARGV[1], after + #texts + 1, last, 'COUNT', 8)
    for _, entry in ipairs(some) do
      texts[#texts + 1] = entry[2][2]
      size = size + #entry[2][2]
      if size > ${PAGE_CHARS} then return texts end
    end
    if #some < 8 then break end
  end
  return texts`,
);

export const HEADS = script(
  "heads",
  `local heads = {}
  for place, name in ipairs(ARGV) do heads[place] = call('XLEN', prefix .. 'journal:' .. name) end
  return heads`,
);

export const CHECKPOINT = script("checkpoint", "return call('HGET', prefix .. 'checkpoints', ARGV[1]) or 0");

export const GET_RUN = script("run", "return found(ARGV[1], now())");

/** Takes a list's name, a `RunQuery`, and a number to go on below. Gives the runs, and the next such number if any. */
export const LIST_RUNS = script(
  "list",
  `local list, query, below = prefix .. 'runs:' .. ARGV[1], cjson.decode(ARGV[2]), tonumber(ARGV[3])
  if query.before and not below then
    below = tonumber(call('HGET', prefix .. 'run:' .. query.before, 'number'))
    if not below then return { {} } end
  end
  local function matches(id)
    local run = call('HMGET', prefix .. 'run:' .. id,
      'tenant', 'user', 'session', 'status', 'isChild', 'hasRequests', 'wakeAt')
    for place, name in ipairs({ 'tenant', 'user', 'sessionId', 'status' }) do
      if query[name] and query[name] ~= run[place] then return false end
    end
    if query.rootsOnly and run[5] == '1' or query.hasRequests and run[6] ~= '1' then return false end
    return not query.dueBy or (tonumber(run[7]) or math.huge) <= query.dueBy
  end
  local runs, time = {}, now()
  local function isFullWith(id)
    if #runs < query.limit and matches(id) then runs[#runs + 1] = found(id, time) end
    return #runs >= query.limit
  end

  if ARGV[1] == 'due' then
    local ids, numbers = call('ZRANGEBYSCORE', list, '-inf', query.dueBy), {}
    if not query.rootsOnly then
      for _, id in ipairs(call('ZRANGEBYSCORE', prefix .. 'runs:children-due', '-inf', query.dueBy)) do ids[#ids + 1] = id end
    end
    for _, id in ipairs(ids) do numbers[id] = tonumber(call('HGET', prefix .. 'run:' .. id, 'number')) end
    table.sort(ids, function(a, b) return numbers[a] > numbers[b] end)
    for _, id in ipairs(ids) do
      if numbers[id] < (below or math.huge) and isFullWith(id) then break end
    end
    return { runs }
  end
  for _ = 1, ${MAX_SEEN}, 50 do
    local ids = call('ZREVRANGEBYSCORE', list, below and below - 1 or '+inf', '-inf', 'LIMIT', 0, 50)
    for _, id in ipairs(ids) do
      if isFullWith(id) then return { runs } end
    end
    if #ids < 50 then return { runs } end
    below = tonumber(call('HGET', prefix .. 'run:' .. ids[#ids], 'number'))
  end
  return { runs, below }`,
);

export const RENEW = script(
  "renew",
  `local leaseUntil = now() + ARGV[2]
  for place = 3, #ARGV do
    local key = prefix .. 'run:' .. ARGV[place]
    if call('HGET', key, 'owner') == ARGV[1] then call('HSET', key, 'leaseUntil', leaseUntil) end
  end`,
);

export const GET_CLAIM = script("claim", "return call('HGET', prefix .. 'claim:' .. ARGV[1], 'claim')");

export const GET_JOB = script("job", "return call('HGET', prefix .. 'job:' .. ARGV[1], 'job')");

/** Takes what `jobRangeFor` gives, and a `JobQuery`. Gives the jobs, and the member to go on after if there may be more. */
export const LIST_JOBS = script(
  "jobs",
  `local list, from, query = prefix .. 'jobs:' .. ARGV[1], ARGV[2], cjson.decode(ARGV[4])
  local function matches(key)
    for _, name in ipairs({ ${JOB_FIELD_NAMES} }) do
      if query[name] and query[name] ~= call('HGET', key, name) then return false end
    end
    return true
  end
  local jobs, size, last = {}, 0
  for _ = 1, ${MAX_SEEN}, 50 do
    local members = call('ZRANGEBYLEX', list, last and '(' .. last or from, ARGV[3], 'LIMIT', 0, 50)
    for _, member in ipairs(members) do
      if #jobs >= query.limit then return { jobs } end
      if size > ${PAGE_CHARS} then return { jobs, last } end
      local key = prefix .. 'job:' .. (query.dueBy and string.sub(member, ${TIME_DIGITS + 1}) or member)
      if matches(key) then
        jobs[#jobs + 1] = call('HGET', key, 'job')
        size = size + #jobs[#jobs]
      end
      last = member
    end
    if #members < 50 then return { jobs } end
  end
  return { jobs, last }`,
);

/** Takes the name of the list of running runs. */
export const PENDING = script(
  "pending",
  `local due = call('ZRANGE', prefix .. 'jobs:due', 0, 0)[1]
  return {
    call('ZRANGE', prefix .. 'runs:due', 0, 0, 'WITHSCORES')[2] or false,
    due and string.sub(due, 1, ${TIME_DIGITS}) or false,
    call('ZCARD', prefix .. 'runs:' .. ARGV[1]),
    call('EXISTS', prefix .. 'runs:blocked'),
  }`,
);

/** Takes a tenant, a list's name and a range of it. Gives a page of members, and their rows. */
export const LEDGER_ROWS = script(
  "ledger",
  `local members = call('ZRANGEBYLEX', prefix .. 'ledger:' .. ARGV[2] .. ':' .. ARGV[1], ARGV[3], ARGV[4], 'LIMIT', 0, ${LEDGER_PAGE})
  if #members == 0 then return { {}, {} } end
  local keys = {}
  for place, member in ipairs(members) do
    keys[place] = ARGV[2] == 'by_time' and string.sub(member, ${TIME_DIGITS + 1}) or member
  end
  return { members, call('HMGET', prefix .. 'ledger:rows:' .. ARGV[1], unpack(keys)) }`,
);

export const LEDGER_TENANTS = script("ledger_tenants", "return call('SMEMBERS', prefix .. 'ledger:tenants')");

/** Takes a tenant and a range of `by_account`. Gives the bound to go on from, if there may be more. */
export const FORGET_ACCOUNT = script(
  "forget_account",
  `local rows = prefix .. 'ledger:rows:' .. ARGV[1]
  local keys = call('ZRANGEBYLEX', prefix .. 'ledger:by_account:' .. ARGV[1], ARGV[2], ARGV[3], 'LIMIT', 0, ${LEDGER_PAGE})
  for _, key in ipairs(keys) do call('HSET', rows, key, string.match(call('HGET', rows, key), '^.-\\n')) end
  return #keys == ${LEDGER_PAGE} and '(' .. keys[#keys]`,
);

export const REMOVE_LEDGER = script(
  "remove_ledger",
  `for _, name in ipairs({ 'rows', 'by_account', 'by_time' }) do call('UNLINK', prefix .. 'ledger:' .. name .. ':' .. ARGV[1]) end
  call('SREM', prefix .. 'ledger:tenants', ARGV[1])`,
);

export const SESSIONS_AFTER = script(
  "sessions",
  `local rows = call('ZRANGEBYLEX', prefix .. 'sessions', ARGV[1], '+', 'LIMIT', 0, ${PAGE_ROWS})
  for place, name in ipairs(rows) do
    rows[place] = { name, call('XLEN', prefix .. 'journal:' .. name), call('HGET', prefix .. 'checkpoints', name) or 0 }
  end
  return rows`,
);

export const RUNS_AFTER = script(
  "runs",
  `local rows, time = call('ZRANGEBYSCORE', prefix .. 'runs:all', ARGV[1] + 1, '+inf', 'LIMIT', 0, ${PAGE_ROWS}), now()
  for place, id in ipairs(rows) do rows[place] = found(id, time) end
  return rows`,
);

export const CLAIMS_AFTER = script(
  "claims",
  `local rows = call('ZRANGEBYLEX', prefix .. 'claims', ARGV[1], '+', 'LIMIT', 0, ${PAGE_ROWS})
  for place, key in ipairs(rows) do rows[place] = { key, call('HGET', prefix .. 'claim:' .. key, 'claim') } end
  return rows`,
);
