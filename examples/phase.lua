-- Counts only between the marks "go" and "end", every millisecond.
-- Usage: pmulua phase.lua -- COMMAND...
local pmu = require "pmulua"

pmu.watch {
  every = "1ms",
  start = { mark = "go" },
  stop = { mark = "end" },
  output = { pmu.csv "phase.csv", pmu.table { every = "1m" } },
}
