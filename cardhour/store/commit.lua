-- Applies one step: all of it if every guard holds, else none. Returns the names of failed guards.
-- With KEYS[1], the step is the next of that list, and nil means that there was none.
local packed = ARGV[1]
if KEYS[1] then
    packed = redis.call('LPOP', KEYS[1])
    if not packed then return false end
end
local jobs, revisions, guards, commands = unpack(cmsgpack.unpack(packed))

local function read(key, field)
    if field == '' then return redis.call('GET', key) or '' end
    return redis.call('HGET', key, field) or ''
end

local failed = {}
for id, revision in pairs(revisions) do
    if (string.match(read(jobs, id), '^{"rev":(%d+)') or '0') ~= revision then failed[#failed + 1] = id end
end
for _, guard in ipairs(guards) do
    local kind, name, wanted, places = unpack(guard)
    if kind == 'equals' then
        if read(unpack(places[1])) ~= wanted then failed[#failed + 1] = name end
    else
        local sum = 0
        for _, place in ipairs(places) do sum = sum + (tonumber(read(unpack(place))) or 0) end
        if sum > tonumber(wanted) then failed[#failed + 1] = name end
    end
end
if #failed > 0 then return failed end

local own = {}

function own.remember_peak(totals, peaks, field)
    local value = read(totals, field)
    if (tonumber(value) or 0) > (tonumber(read(peaks, field)) or 0) then redis.call('HSET', peaks, field, value) end
end

function own.drop_if_equal(key, field, value)
    if read(key, field) == value then redis.call('HDEL', key, field) end
end

function own.note_first_use(key, value)
    if not redis.call('ZSCORE', key, value) then redis.call('ZADD', key, redis.call('ZCARD', key), value) end
end

function own.finish_batch(counts, now, ...)
    if read(counts, 'live') == '0' and redis.call('HSETNX', counts, 'finished', now) == 1 then
        redis.call('XADD', ...)
    end
end

for _, command in ipairs(commands) do
    if own[command[1]] then own[command[1]](unpack(command, 2)) else redis.call(unpack(command)) end
end
return {}
