-- Which system calls a command makes, or the whole machine.
--   pmulua syscall-counts.lua -- ls
local pmu = require "pmulua"

local counts = {}

pmu.trace {
  name = "syscalls",
  event = "syscalls:sys_enter_*",
  on_event = function(e)
    counts[e.event] = (counts[e.event] or 0) + 1
  end,
}

pmu.on_exit(function()
  local events = {}
  for event in pairs(counts) do
    events[#events + 1] = event
  end
  table.sort(events, function(a, b)
    return counts[a] > counts[b] or (counts[a] == counts[b] and a < b)
  end)
  for _, event in ipairs(events) do
    print(("%10d  %s"):format(counts[event], event:match "sys_enter_(.*)"))
  end
end)
