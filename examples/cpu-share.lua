-- The CPU share of every process in 10 ms bins on CLOCK_MONOTONIC, with its memory and disk bytes.
-- With idle, each bin adds up. The machine's memory, disk and network are in the same bins.
-- Usage: pmulua -d 10s cpu-share.lua [NAME...]
local pmu = require "pmulua"

pmu.watch {
  process = arg[1] and { table.unpack(arg) },
  events = "task-clock,proc/rss/,proc/read-bytes/,proc/write-bytes/",
  metrics = "cpu-percent",
  every = "10ms",
  output = { pmu.csv "share.csv", pmu.table { every = "1s" } },
}

pmu.watch {
  name = "machine",
  per = "total",
  events = "proc/rss/,proc/read-bytes/,proc/write-bytes/,proc/net-rx-bytes/,proc/net-tx-bytes/",
  every = "10ms",
  output = pmu.csv "machine.csv",
}
