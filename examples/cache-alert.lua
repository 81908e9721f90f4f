-- Word, the moment one program's cache misses pass a limit. This needs hardware counters.
-- Usage: pmulua cache-alert.lua NAME [LIMIT]
local pmu = require "pmulua"

local here = arg[0]:match "^(.*/)" or "./"

local program = pmu.watch {
  process = assert(arg[1], "name the program to watch"),
  events = pmu.events.cache,
  every = "1ms",
}

program:alert {
  metric = "cache-misses", above = arg[2] or "5M/s", sustained = "20ms",
  action = { pmu.log(), pmu.exec { here .. "on-alert.sh" } },
  on_clear = pmu.log(),
}
