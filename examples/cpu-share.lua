-- The CPU share of every process in 10 ms bins on CLOCK_MONOTONIC. With idle, each bin adds up.
-- Usage: pmulua -d 10s cpu-share.lua [NAME...]
local pmu = require "pmulua"

pmu.watch {
  process = arg[1] and { table.unpack(arg) },
  events = "task-clock",
  metrics = "cpu-percent",
  every = "10ms",
  output = { pmu.csv "share.csv", pmu.table { every = "1s" } },
}
