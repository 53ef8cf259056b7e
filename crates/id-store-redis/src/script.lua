-- Serves requests in turn. Each reads one record and, for 'reserve' or 'swap', changes it if it is
-- as expected.
--
-- KEYS: for each request, the mark and the definition, as "1 REVISION TEXT".
-- ARGV: '1' for a witness. Then for each request, a revision, the operation and five arguments. '' stands
-- for none. The operation 'same' has no arguments, and takes the last operation with its five.
-- Reply: for each request, the mark as found if it is a reservation that was applied. For any other,
-- its error, or 1 if it was applied or else 0, with the two values as found. Then the replication ID,
-- the run ID and the time.
--
-- Lua's numbers are doubles, so marks stay decimal strings and only INCRBY does sums.

local function above(a, b)
  return #a > #b or (#a == #b and a > b)
end

-- It searches for plain text, which is much faster than for a pattern.
local function hex_after(label, text)
  local _, label_end = string.find(text, label, 1, true)
  return label_end and string.match(text, '^%x+', label_end + 1) or false
end

-- '' if the record is absent. False or nil, which match nothing, if it is damaged or newer.
local function revision_of(mark, definition)
  if not mark and not definition then
    return ''
  end
  return mark and definition
    and (mark == '0' or string.find(mark, '^[1-9]%d*$'))
    and not above(mark, '9223372036854775807')
    and string.match(definition, '^1 (%-?%d+) ')
end

-- A span may start at up to `last`, and gets all of `most` from up to `last_full`.
local function reserve(mark_key, mark, floor, most, limit, last, last_full)
  local from = above(floor, mark) and floor or mark
  if above(from, last) then
    return false
  end
  if above(from, last_full) then
    redis.call('SET', mark_key, limit)
  else
    if from ~= mark then
      redis.call('SET', mark_key, from)
    end
    redis.call('INCRBY', mark_key, most)
  end
  return true
end

local function swap(mark_key, definition_key, mark, if_mark, keep_mark, new_mark, new_definition)
  if mark and if_mark ~= '' and if_mark ~= mark then
    return 0
  end
  if new_definition == '' then
    redis.call('DEL', mark_key, definition_key)
  else
    redis.call('MSET', mark_key, keep_mark == '1' and mark or new_mark, definition_key, new_definition)
  end
  return 1
end

local function check_creation(mark_key)
  -- The key is absent, so this writes nothing. A server that takes no writes still refuses it.
  redis.call('SET', mark_key, '0', 'XX')
  -- Redis 6.2 cannot be asked.
  if redis.acl_check_cmd then
    for _, command in ipairs({ 'MSET', 'INCRBY' }) do
      if not redis.acl_check_cmd(command, mark_key, '0') then
        error('NOPERM the user may not run ' .. command, 0)
      end
    end
  end
end

local function serve(mark_key, definition_key, revision, operation, a, b, c, d, e)
  local mark, definition = redis.call('GET', mark_key), redis.call('GET', definition_key)
  local applied = 0
  if operation == 'reserve' and revision == revision_of(mark, definition) then
    if reserve(mark_key, mark, a, b, c, d, e) then
      return mark
    end
  elseif operation == 'swap' and revision == revision_of(mark, definition) then
    applied = swap(mark_key, definition_key, mark, a, b, c, d)
  elseif operation == 'check' then
    check_creation(mark_key)
  end
  return { applied, mark, definition }
end

-- All that can fail the whole script comes before the first write, because an error undoes nothing.
local replication_id, run_id, time = false, false, false
if ARGV[1] == '1' then
  local replication = redis.pcall('INFO', 'replication')
  if type(replication) ~= 'string' then
    return redis.error_reply('NOINFO its scripts may not run INFO, which a guarded counter needs '
      .. 'to notice lost data (' .. tostring(replication.err) .. ')')
  end
  if not string.find(replication, 'role:master', 1, true) then
    return redis.error_reply('READONLY it is a replica')
  end
  replication_id = hex_after('master_replid:', replication)
  -- A call of its own, because Redis 6.2 takes one section at a time.
  run_id = hex_after('run_id:', redis.call('INFO', 'server'))
  time = redis.call('TIME')
end

local reply, requests, at = {}, #KEYS / 2, 2
local operation, a, b, c, d, e
for request = 1, requests do
  local revision = ARGV[at]
  if ARGV[at + 1] == 'same' then
    at = at + 2
  else
    operation, a, b, c, d, e = unpack(ARGV, at + 1, at + 6)
    at = at + 7
  end
  local succeeded, outcome = pcall(
    serve, KEYS[2 * request - 1], KEYS[2 * request], revision, operation, a, b, c, d, e)
  if not succeeded then
    outcome = { err = type(outcome) == 'table' and outcome.err or outcome }
  end
  reply[request] = outcome
end
reply[requests + 1], reply[requests + 2], reply[requests + 3] = replication_id, run_id, time
return reply
