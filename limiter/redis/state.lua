-- Each key is read once for a batch, and written once at its end, since
-- Redis does not undo the writes of a script that fails midway.

local REPLY_KEY, GENERATION_KEY, REPLICAS_KEY = 1, 2, 3
local DAY, MINUTE = 86400000000, 60000000

local replica, lastPrimary, request = ARGV[1], ARGV[2], ARGV[3]
local sequence, nonce, sinceLastPrimary, firstOp = unpack('<ddd', request)
-- The nonce names new epochs and generations. It must not repeat when a batch is
-- retried on a Redis that has meanwhile lost its data.
nonce = nonce + now

-- stored has each key's value, or false. One command reads many, since a command costs more than a key does.
local stored = {}
for first = 1, #KEYS, 1000 do
  local values = redis.call('MGET', spread(KEYS, first, min(first + 999, #KEYS)))
  if first == 1 then
    stored = values
  else
    for i = 1, #values do stored[first + i - 1] = values[i] end
  end
end

-- states holds what has been read, by position in KEYS. changed holds the states
-- to write: each has a life, and a window after its head, or only a head, or
-- neither if it is to be deleted.
local states, changed = {}, {}

local function change(key, state, life)
  states[key], changed[key], state.life = state, state, life
end

local function save()
  local call, lives = redis.call, {}
  for key, state in pairs(changed) do
    if state.head then
      local value = state.buckets and state.head .. writeWindow(state) or state.head
      local life = state.life
      -- The second more covers an advance, which is dated ahead.
      lives[life] = lives[life] or string.format('%d', life / 1000 + 1000)
      call('SET', KEYS[key], value, 'PX', lives[life])
    else
      call('DEL', KEYS[key])
    end
  end
end

-- A budget is trusted only in the generation that built it. A new one begins when
-- Redis may have lost writes although it has keys: its replication id changes with
-- every restart and promotion. One also begins when a replica arrives that was
-- still using the former primary after this generation had begun.
local primary, generation
local function currentGeneration()
  if not generation then
    primary = redis.call('INFO', 'replication'):match('master_replid:(%x+)')
    local value, began, owner = stored[GENERATION_KEY]
    if value then
      generation, began = unpack('<dd', value)
      owner = value:sub(17)
    end
    local straggler = lastPrimary ~= '' and lastPrimary ~= primary
    if owner ~= primary or (straggler and now - sinceLastPrimary >= began) then
      generation = nonce
      change(GENERATION_KEY, {head = pack('<dd', generation, now) .. primary}, DAY)
    end
  end
  return generation
end

local function rate(key)
  local r = states[key]
  if not r then
    r = readWindow(stored[key], 1)
    r.head, states[key] = '', r
  end
  return r
end

-- A budget's epoch is above 0 while it can be used, its negative while the budget
-- is being rebuilt, and 0 when the budget is lost.
local function budget(key)
  local b = states[key]
  if not b then
    local value, builtIn, epoch = stored[key]
    if value then builtIn, epoch = unpack('<dd', value) end
    if builtIn == currentGeneration() then
      b = readWindow(value, 17)
      b.head, b.epoch = value:sub(1, 16), epoch
    else
      b = readWindow()
      b.epoch = 0
    end
    states[key] = b
  end
  return b
end

local function setEpoch(key, b, epoch)
  b.head, b.epoch = pack('<dd', generation, epoch), epoch
  change(key, b, DAY)
end

local CLOSED, OPEN, PROBING = 0, 1, 2

local function breaker(key)
  local b = states[key]
  if not b then
    local value = stored[key]
    b = readWindow(value, 10)
    b.phase, states[key] = CLOSED, b
    if value then b.phase, b.nextProbe = unpack('<Bd', value) end
  end
  return b
end

local function setOpen(key, phase, wait)
  change(key, {head = pack('<Bd', phase, now + wait), phase = phase, nextProbe = now + wait}, wait + DAY)
end
