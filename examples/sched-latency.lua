-- How long threads wait for a CPU once they are woken: all, or those with one name.
--   pmulua -d 10s sched-latency.lua [THREAD]
local pmu = require "pmulua"

local only = arg[1]
local woken, buckets, highest = {}, {}, -1

local function note(microseconds)
  local bucket = 0
  while microseconds >= 1 << bucket do
    bucket = bucket + 1
  end
  buckets[bucket] = (buckets[bucket] or 0) + 1
  highest = math.max(highest, bucket)
end

-- It names no process, because a wake-up happens in the task that wakes.
pmu.trace {
  name = "latency",
  event = { "sched:sched_wakeup", "sched:sched_wakeup_new", "sched:sched_switch" },
  on_event = function(e)
    local fields = e.fields
    if e.event ~= "sched:sched_switch" then
      woken[fields.pid] = (not only or fields.comm == only) and e.mono_ns or nil
      return
    end
    local since = woken[fields.next_pid]
    if since then
      note((e.mono_ns - since) // 1000)
    end
    woken[fields.prev_pid], woken[fields.next_pid] = nil, nil
  end,
}

pmu.on_exit(function()
  local most = 1
  for _, count in pairs(buckets) do
    most = math.max(most, count)
  end
  print "  under us   wake-ups"
  for bucket = 0, highest do
    local count = buckets[bucket] or 0
    print(("%10d %10d  %s"):format(1 << bucket, count, ("#"):rep(40 * count // most)))
  end
end)
