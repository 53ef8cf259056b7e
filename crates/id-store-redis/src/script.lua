-- Reads one record and, for 'reserve' or 'swap', changes it if it is as expected.
--
-- KEYS: the mark; the definition, as "1 REVISION TEXT".
-- ARGV: the operation, '1' for a witness, then the operation's own. '' stands for none.
-- Reply: 1 if it was applied, the two values as found, the replication ID, the run ID, the time.
--
-- Lua's numbers are doubles, so marks stay decimal strings and only INCRBY does sums.

local function above(a, b)
  return #a > #b or (#a == #b and a > b)
end

-- All that can fail comes before the first write, because an error undoes nothing.
local replication_id, run_id, time = false, false, false
if ARGV[2] == '1' then
  local replication = redis.pcall('INFO', 'replication')
  if type(replication) ~= 'string' then
    return redis.error_reply('NOINFO its scripts may not run INFO, which a guarded counter needs '
      .. 'to notice lost data (' .. tostring(replication.err) .. ')')
  end
  if not string.find(replication, 'role:master', 1, true) then
    return redis.error_reply('READONLY it is a replica')
  end
  replication_id = string.match(replication, 'master_replid:(%x+)') or false
  -- A call of its own, because Redis 6.2 takes one section at a time.
  run_id = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)') or false
  time = redis.call('TIME')
end

local mark, definition = redis.call('GET', KEYS[1]), redis.call('GET', KEYS[2])

-- '' if the record is absent. False or nil, which match nothing, if it is damaged or newer.
local revision = ''
if mark or definition then
  revision = mark and definition
    and (mark == '0' or string.find(mark, '^[1-9]%d*$'))
    and not above(mark, '9223372036854775807')
    and string.match(definition, '^1 (%-?%d+) ')
end

local applied = 0
if ARGV[1] == 'reserve' and revision == ARGV[3] then
  -- A span may start at up to `last`, and gets all of `most` from up to `last_full`.
  local floor, most, limit, last, last_full = unpack(ARGV, 4)
  local from = above(floor, mark) and floor or mark
  if not above(from, last) then
    applied = 1
    if above(from, last_full) then
      redis.call('SET', KEYS[1], limit)
    else
      if from ~= mark then
        redis.call('SET', KEYS[1], from)
      end
      redis.call('INCRBY', KEYS[1], most)
    end
  end
elseif ARGV[1] == 'swap' and revision == ARGV[3] then
  local if_mark, keep_mark, new_mark, new_definition = unpack(ARGV, 4)
  if not mark or if_mark == '' or if_mark == mark then
    applied = 1
    if new_definition == '' then
      redis.call('DEL', KEYS[1], KEYS[2])
    else
      redis.call('MSET', KEYS[1], keep_mark == '1' and mark or new_mark, KEYS[2], new_definition)
    end
  end
end

return { applied, mark, definition, replication_id, run_id, time }
