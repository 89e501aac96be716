-- The twin of package window, in microseconds. A window's buckets stay packed in
-- a string, because most calls look only at the first and the last.

local spread = unpack
local pack, unpack, floor, min, max = struct.pack, struct.unpack, math.floor, math.min, math.max
local PARTS, BUCKET, BUCKET_SIZE = 60, '<dd', 16

local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

-- readWindow takes a window from a position in a stored value to its end.
local function readWindow(value, at)
  local total, buckets
  if not value or #value < at then
    total, buckets = 0, ''
  else
    total, buckets = unpack('<d', value, at), value:sub(at + 8)
  end
  -- Every field has its place from the start, since a table that grows is built again.
  return {total = total, buckets = buckets, fresh = 0, freshSpan = false, trimmed = false, head = false, life = 0, epoch = 0}
end

local function place(w, span, at, amount)
  local size, width = #w.buckets, max(1, floor(span / PARTS))
  if size > 0 then
    local newest, sum = unpack(BUCKET, w.buckets, size - BUCKET_SIZE + 1)
    if floor(at / width) <= floor(newest / width) then
      w.buckets = w.buckets:sub(1, size - BUCKET_SIZE) .. pack(BUCKET, max(newest, at), sum + amount)
      return
    end
  end
  w.buckets = w.buckets .. pack(BUCKET, at, amount)
end

-- add only notes the amount: all calls of a batch share one time, so settle can
-- put them in their bucket at once.
local function add(w, span, amount)
  w.total, w.fresh, w.freshSpan = w.total + amount, w.fresh + amount, span
end

local function settle(w)
  if w.freshSpan then
    place(w, w.freshSpan, now, w.fresh)
    w.fresh, w.freshSpan = 0, false
  end
end

local function writeWindow(w)
  settle(w)
  return pack('<d', w.total) .. w.buckets
end

local function used(w, span)
  if not w.trimmed then
    local at = 1
    while at < #w.buckets do
      local newest, sum = unpack(BUCKET, w.buckets, at)
      if now - newest < span then break end
      w.total, at = w.total - sum, at + BUCKET_SIZE
    end
    if at > 1 then w.buckets = w.buckets:sub(at) end
    w.trimmed = true
  end
  return w.total
end

local function remove(w, span, added, amount)
  if now - added >= span then return end
  settle(w)
  for at = 1, #w.buckets, BUCKET_SIZE do
    local newest, sum = unpack(BUCKET, w.buckets, at)
    if newest >= added then
      amount = min(amount, sum)
      w.buckets = w.buckets:sub(1, at - 1) .. pack(BUCKET, newest, sum - amount) .. w.buckets:sub(at + BUCKET_SIZE)
      w.total = w.total - amount
      return
    end
  end
end

local function waitFor(w, span, limit, need)
  local left = used(w, span)
  if need > limit then return math.huge end
  if left <= limit - need then return 0 end
  settle(w)
  -- A call that lacks little may lack only another replica's advance, which is given back before its date.
  local ahead = unpack(BUCKET, w.buckets, #w.buckets - BUCKET_SIZE + 1) - now
  if need > 0 and 0 < ahead and ahead < 1000000 and left + need - limit <= limit / 100 then return ahead end
  local wait = 0
  for at = 1, #w.buckets, BUCKET_SIZE do
    local newest, sum = unpack(BUCKET, w.buckets, at)
    left, wait = left - sum, span - (now - newest)
    if left <= limit - need then break end
  end
  return wait
end
