-- Runs a batch of operations. wire.go describes the request and the reply.

local OP, ITEM, ITEM_SIZE, RESULT = '<BI4dddI4', '<I4ddd', 28, '<BI4ddI4'
local ADMITTED, PROBE, REFUSED, BREAKER_OPEN, LOST = 1, 2, 3, 4, 5
local DONE, IS_LOST = pack(RESULT, ADMITTED, 0, 0, 0, 0), pack(RESULT, LOST, 0, 0, 0, 0)
local REPLICA_LIFE = 3000000

-- The items of the operation in hand, in tables that every operation reuses.
local count, keys, limits, amounts, epochs = 0, {}, {}, {}, {}

local function take()
  local longest, index = 0, 0
  for i = 1, count do
    local wait = waitFor(rate(keys[i]), amounts[i], limits[i], 1)
    if wait > longest then longest, index = wait, i end
  end
  if longest > 0 then return pack(RESULT, REFUSED, index, longest, 0, 0) end
  for i = 1, count do
    local r = states[keys[i]]
    add(r, amounts[i], 1)
    change(keys[i], r, amounts[i])
  end
  return DONE
end

local function anyLost()
  for i = 1, count do
    if budget(keys[i]).epoch <= 0 then return true end
  end
end

-- refusal passes over the budgets that still hold the charge.
local function refusal()
  local longest, index = 0, 0
  for i = 1, count do
    local b = states[keys[i]]
    local wait = b.epoch == epochs[i] and 0 or waitFor(b, DAY, limits[i], amounts[i])
    if wait > longest then longest, index = wait, i end
  end
  if longest > 0 then return pack(RESULT, REFUSED, index, longest, states[keys[index]].total, 0) end
end

local function check(key, cooldown)
  if anyLost() then return IS_LOST end
  local open = key > 0 and breaker(key).phase ~= CLOSED
  if open and now < states[key].nextProbe then
    return pack(RESULT, BREAKER_OPEN, 0, states[key].nextProbe - now, 0, 0)
  end
  local refused = refusal()
  if refused or not open then return refused or DONE end
  setOpen(key, PROBING, cooldown)
  return pack(RESULT, PROBE, 0, 0, 0, 0)
end

local function outage(key, cooldown, threshold, span)
  local b = breaker(key)
  if b.phase ~= CLOSED then return DONE end
  if used(b, span) + 1 >= threshold then
    setOpen(key, OPEN, cooldown)
  else
    add(b, span, 1)
    b.head = pack('<Bd', CLOSED, 0)
    change(key, b, span)
  end
  return DONE
end

local function probeFailed(key, cooldown, threshold, span)
  if breaker(key).phase == CLOSED then return outage(key, cooldown, threshold, span) end
  setOpen(key, OPEN, cooldown)
  return DONE
end

local function probePassed(key)
  if breaker(key).phase ~= CLOSED then
    local closed = readWindow()
    closed.phase = CLOSED
    change(key, closed)
  end
  return DONE
end

local function probeAbandoned(key)
  if breaker(key).phase == PROBING then setOpen(key, OPEN, 0) end
  return DONE
end

-- charge passes over the budgets that still hold the charge, so it also confirms one.
local function charge()
  if anyLost() then return IS_LOST end
  local refused = refusal()
  if refused then return refused end
  local result = pack(RESULT, ADMITTED, 0, 0, 0, count)
  for i = 1, count do
    local b = states[keys[i]]
    if b.epoch ~= epochs[i] then
      add(b, DAY, amounts[i])
      change(keys[i], b, DAY)
    end
    result = result .. pack('<d', b.epoch)
  end
  return result
end

local function refund(_, at)
  for i = 1, count do
    local b = budget(keys[i])
    if b.epoch > 0 and b.epoch == epochs[i] then
      remove(b, DAY, at, amounts[i])
      change(keys[i], b, DAY)
    end
  end
  return DONE
end

-- advance counts up to a share of what is left, as of a time to come. The share is small,
-- so that it is spent or given back long before another replica could miss it.
local function advance(w, span, share, most, least, life)
  local amount = floor(min(most, (limits[1] - used(w, span)) * share))
  if amount < max(least, 1) then return 0 end
  place(w, span, now + life, amount)
  w.total = w.total + amount
  change(keys[1], w, span)
  return amount
end

-- A rate's epoch is the generation, so that an advance which Redis has lost is not given back out of real calls.
local function advanceRate(_, most, least, life)
  return pack(RESULT, ADMITTED, 0, 0, advance(rate(keys[1]), amounts[1], 0.01, most, least, life), 1) .. pack('<d', currentGeneration())
end

-- A budget's share is smaller, since what a replica holds when it is killed stays spent for a day.
local function advanceBudget(_, most, least, life)
  if anyLost() then return IS_LOST end
  local b = states[keys[1]]
  return pack(RESULT, ADMITTED, 0, 0, advance(b, DAY, 0.001, most, least, life), 1) .. pack('<d', b.epoch)
end

local function refundRate(_, at, calls)
  if epochs[1] ~= currentGeneration() then return DONE end
  local r = rate(keys[1])
  remove(r, amounts[1], at, calls)
  change(keys[1], r, amounts[1])
  return DONE
end

-- claim names a lost budget's next epoch before its history is read. A history
-- that was read before a later loss then finds its claim gone, and is not used.
local function claim(key)
  local b = budget(key)
  if b.epoch > 0 then return DONE end
  if b.epoch == 0 then setEpoch(key, b, -nonce) end
  return pack(RESULT, LOST, 0, 0, 0, 1) .. pack('<d', -b.epoch)
end

local function install(key, epoch)
  local b = budget(key)
  if b.epoch == -epoch then
    for i = 1, count do
      place(b, DAY, min(limits[i], now), amounts[i])
      b.total = b.total + amounts[i]
    end
    setEpoch(key, b, epoch)
  end
  return DONE
end

local function showBudget(key)
  local b = budget(key)
  if b.epoch <= 0 then return IS_LOST end
  return pack(RESULT, ADMITTED, 0, 0, used(b, DAY), 1) .. pack('<d', b.epoch)
end

local function showBreaker(key)
  return breaker(key).phase == CLOSED and DONE or pack(RESULT, BREAKER_OPEN, 0, 0, 0, 0)
end

local function heartbeat()
  local replicas = KEYS[REPLICAS_KEY]
  currentGeneration()
  redis.call('ZADD', replicas, string.format('%d', now), replica)
  redis.call('ZREMRANGEBYSCORE', replicas, '-inf', string.format('%d', now - REPLICA_LIFE))
  redis.call('PEXPIRE', replicas, MINUTE / 1000)
  redis.call('PEXPIRE', KEYS[GENERATION_KEY], DAY / 1000)
  return pack(RESULT, ADMITTED, 0, 0, redis.call('ZCARD', replicas), 0)
end

local function peek(read, span)
  local result = {pack(RESULT, ADMITTED, 0, 0, 0, 3 * count)}
  for i = 1, count do
    local w, length = read(keys[i]), span or amounts[i]
    local total = used(w, length)
    result[i + 1] = pack('<ddd', total, waitFor(w, length, max(0, total - 1), 0), waitFor(w, length, 0, 0))
  end
  return table.concat(result)
end

local function peekRates() return peek(rate) end

local function peekBudgets() return anyLost() and IS_LOST or peek(budget, DAY) end

local operations = {
  take, check, outage, probeFailed, probePassed, probeAbandoned, charge, refund,
  claim, install, showBudget, showBreaker, heartbeat, peekRates, peekBudgets,
  advanceRate, advanceBudget, refundRate,
}

-- A replica has one batch out at a time, so its last reply is all that a retry
-- can ask for. An older batch is one that it has given up on.
local last = stored[REPLY_KEY]
if last and unpack('<d', last) >= sequence then return last end

local reply, parts, at, size = {pack('<dd', sequence, now)}, 1, firstOp, #request
while at <= size do
  local kind, key, a, b, c
  kind, key, a, b, c, count, at = unpack(OP, request, at)
  for i = 1, count do
    keys[i], limits[i], amounts[i], epochs[i] = unpack(ITEM, request, at)
    at = at + ITEM_SIZE
  end
  parts = parts + 1
  reply[parts] = operations[kind](key, a, b, c)
end
reply[parts + 1] = primary
reply = table.concat(reply)

-- A Redis that is full or read-only refuses a script's first write, so this one
-- is made by every batch, and before the states are saved.
redis.call('SET', KEYS[REPLY_KEY], reply, 'PX', '60000')
save()
return reply
