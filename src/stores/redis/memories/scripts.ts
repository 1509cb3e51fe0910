import { PAGE_ROWS } from "../../pages.js";
import type { Script } from "../server.js";

/**
 * The keys of format 1, after the prefix and "memory:". Sorted sets are ordered by their members, and each member ends
 * in a memory's NUMBER, of 12 digits.
 *
 *   format, last       its version, and the last number given out
 *   row:NUMBER         a hash: a `MemoryRow`
 *   numbers, facts     hashes from a memory's key, and from its fingerprint, to its number
 *   all, SCOPE:HASH    sorted sets of "POSITION NUMBER": of all tenants, and of each tenant, owner, session and shelf
 *   tokens:SHELF       a sorted set of "TOKEN NUMBER"
 *   spaces:SHELF       a sorted set of "SPACE\nNUMBER". The space is empty before the first vector
 *   deletions          a hash from an idempotency key's hash to what its call deleted
 */
export const FORMAT = 1;

const VECTOR_PAGE = 500;
/** A script blocks the server, so a pair of tokens is looked for among this many of the rarer one's newest memories. */
const MAX_PAIRED = 5_000;

const PRELUDE = `
  local prefix, call = KEYS[1] .. 'memory:', redis.call
  local SCOPES = { 'session', 'owner', 'shelf', 'tenant' }
  local function numberIn(member) return string.sub(member, -12) end
  local function field(number, name) return call('HGET', prefix .. 'row:' .. number, name) end

  local function listsOf(row)
    local lists = { prefix .. 'all' }
    for _, scope in ipairs(SCOPES) do lists[#lists + 1] = prefix .. scope .. ':' .. row[scope] end
    return lists
  end

  -- With ZADD or ZREM, puts a memory into all its sorted sets, or takes it out.
  local function index(row, number, change)
    for _, list in ipairs(listsOf(row)) do change(list, row.position .. ' ' .. number) end
    for token in string.gmatch(row.tokens, '%S+') do change(prefix .. 'tokens:' .. row.shelf, token .. ' ' .. number) end
    change(prefix .. 'spaces:' .. row.shelf, row.space .. '\\n' .. number)
  end

  local function drop(number)
    local fields, row = call('HGETALL', prefix .. 'row:' .. number), {}
    for place = 1, #fields, 2 do row[fields[place]] = fields[place + 1] end
    call('DEL', prefix .. 'row:' .. number)
    call('HDEL', prefix .. 'numbers', row.key)
    call('HDEL', prefix .. 'facts', row.fingerprint)
    index(row, number, function(list, member) call('ZREM', list, member) end)
  end

  local function numbersOf(selection)
    local scopes, numbers = selection.scopes, {}
    local function consider(number)
      for place = 2, #scopes do
        if field(number, scopes[place][1]) ~= scopes[place][2] then return end
      end
      if #numbers < selection.limit then numbers[#numbers + 1] = number end
    end
    if scopes[1] and scopes[1][1] == 'key' then
      local number = call('HGET', prefix .. 'numbers', scopes[1][2])
      if number and not (selection.before and field(number, 'position') >= selection.before) then consider(number) end
      return numbers
    end
    local list = prefix .. (scopes[1] and table.concat(scopes[1], ':') or 'all')
    local from = selection.before and '(' .. selection.before or '+'
    while #numbers < selection.limit do
      local members = call('ZREVRANGEBYLEX', list, from, '-', 'LIMIT', 0, selection.limit)
      for _, member in ipairs(members) do consider(numberIn(member)) end
      if #members < selection.limit then break end
      from = '(' .. members[#members]
    end
    return numbers
  end`;

/** Each takes its request as JSON. What holds a memory's own text is JSON within that, which Lua never parses. */
function script(name: string, body: string): Script {
  return { name: `memory_${name}`, lua: `${PRELUDE}\nlocal request = cjson.decode(ARGV[1])\n${body}` };
}

export const GET_FORMAT = script("format", "return call('GET', prefix .. 'format') or 0");

/** Redis undoes nothing, but a script that has written is not refused memory. */
export const UPSERT = script(
  "upsert",
  `local function add(row)
    -- The server may have been emptied since the storage was opened.
    call('SETNX', prefix .. 'format', ${FORMAT})
    local number = string.format('%012d', call('INCR', prefix .. 'last'))
    for name, value in pairs(row) do
      if name ~= 'replaces' then call('HSET', prefix .. 'row:' .. number, name, value) end
    end
    call('HSET', prefix .. 'numbers', row.key, number)
    call('HSET', prefix .. 'facts', row.fingerprint, number)
    index(row, number, function(list, member) call('ZADD', list, 0, member) end)
    return number
  end

  local function upsert(row)
    local stored = call('HGET', prefix .. 'numbers', row.key)
    if stored then return stored end
    local old = row.replaces and call('HGET', prefix .. 'numbers', row.replaces)
    local isReplaced = old and field(old, 'owner') == row.owner
    if isReplaced then drop(old) end
    return call('HGET', prefix .. 'facts', row.fingerprint) or (isReplaced or not row.replaces) and add(row)
  end

  local kept = {}
  for place, row in ipairs(request) do
    local number = upsert(row)
    kept[place] = number and field(number, 'memory') or false
  end
  return kept`,
);

export const SELECT = script(
  "select",
  `local memories = numbersOf(request)
  for place, number in ipairs(memories) do memories[place] = field(number, 'memory') end
  return memories`,
);

/** Gives the count, and whether there may be more. */
export const REMOVE = script(
  "remove",
  `local receipt = request.receipt
  local earlier = receipt and receipt.total == 0 and call('HGET', prefix .. 'deletions', receipt.key)
  if earlier then return { tonumber(earlier), 0 } end
  local numbers = numbersOf(request.selection)
  for _, number in ipairs(numbers) do drop(number) end
  if receipt and #numbers > 0 then call('HSET', prefix .. 'deletions', receipt.key, receipt.total + #numbers) end
  return { #numbers, #numbers == request.selection.limit and 1 or 0 }`,
);

/** "!" is the character after the space. */
export const STATISTICS = script(
  "statistics",
  `local partitions, frequencies = {}, {}
  for place, partition in ipairs(request.partitions) do
    local tokens = prefix .. 'tokens:' .. partition
    partitions[place] = { call('ZCARD', prefix .. 'shelf:' .. partition), call('ZCARD', tokens) }
    for _, token in ipairs(request.tokens[place]) do
      frequencies[#frequencies + 1] = call('ZLEXCOUNT', tokens, '(' .. token, '(' .. token .. '!')
    end
  end
  return { partitions, frequencies }`,
);

export const POSTINGS = script(
  "postings",
  `local function newest(list, token, count)
    return call('ZREVRANGEBYLEX', list, '(' .. token .. '!', '(' .. token, 'LIMIT', 0, count)
  end

  local function withBoth(list, first, second)
    local members, both = newest(list, first, ${MAX_PAIRED}), {}
    if #members == 0 then return both end
    for place, member in ipairs(members) do members[place] = second .. ' ' .. numberIn(member) end
    for place, score in ipairs(call('ZMSCORE', list, unpack(members))) do
      if score and #both < request.limit then both[#both + 1] = members[place] end
    end
    return both
  end

  local postings = {}
  for place, lookUp in ipairs(request.lookUps) do
    local list, first, second = prefix .. 'tokens:' .. lookUp.partition, unpack(lookUp.tokens)
    local members = second and withBoth(list, first, second) or newest(list, first, request.limit)
    for at, member in ipairs(members) do members[at] = numberIn(member) end
    postings[place] = table.concat(members, ' ')
  end
  return postings`,
);

export const READ = script(
  "read",
  `local rows = {}
  for place, number in ipairs(request) do
    rows[place] = call('HMGET', prefix .. 'row:' .. string.format('%012d', number), 'shelf', 'memory', 'tokens')
  end
  return rows`,
);

/** "\v" is the character after "\n", and an escaped space holds neither. */
export const MISSING = script(
  "missing",
  `local list, memories = prefix .. 'spaces:' .. request.partition, {}
  for _, range in ipairs({ { '-', '(' .. request.space .. '\\n' }, { '(' .. request.space .. '\\v', '+' } }) do
    for _, member in ipairs(call('ZRANGEBYLEX', list, range[1], range[2], 'LIMIT', 0, request.limit - #memories)) do
      memories[#memories + 1] = field(numberIn(member), 'memory')
    end
  end
  return memories`,
);

export const PLACE = script(
  "place",
  `local number = call('HGET', prefix .. 'numbers', request.key)
  if not number then return end
  local row, list = prefix .. 'row:' .. number, prefix .. 'spaces:' .. field(number, 'shelf')
  local earlier = field(number, 'space')
  call('HSET', row, 'space', request.space)
  if request.vector then call('HSET', row, 'vector', request.vector) else call('HDEL', row, 'vector') end
  call('ZREM', list, earlier .. '\\n' .. number)
  call('ZADD', list, 0, request.space .. '\\n' .. number)`,
);

export const VECTORS_AFTER = script(
  "vectors",
  `local from, to = string.format('(%s\\n%012d', request.space, request.after), '(' .. request.space .. '\\v'
  local rows = call('ZRANGEBYLEX', prefix .. 'spaces:' .. request.partition, from, to, 'LIMIT', 0, ${VECTOR_PAGE})
  for place, member in ipairs(rows) do rows[place] = { numberIn(member), field(numberIn(member), 'vector') } end
  return rows`,
);

export const ROWS_AFTER = script(
  "rows",
  `local rows = call('ZRANGEBYLEX', prefix .. 'all', request.from, '+', 'LIMIT', 0, ${PAGE_ROWS})
  for place, member in ipairs(rows) do
    rows[place] = { member, unpack(call('HMGET', prefix .. 'row:' .. numberIn(member), 'memory', 'space', 'vector')) }
  end
  return rows`,
);
