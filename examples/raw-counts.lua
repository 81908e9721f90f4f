-- The raw counts of chosen events every millisecond, for one program or for each CPU.
-- Usage: pmulua raw-counts.lua -- COMMAND...
--        pmulua -d 10s raw-counts.lua cpu
local pmu = require "pmulua"

-- An event of your own, by its code in the CPU's manual: 0xc0 is retired instructions on x86.
pmu.define("retired", "rc0")

pmu.watch {
  per = arg[1] or "total",
  events = { "task-clock", "page-faults", "cycles", "retired" },
  every = "1ms",
  output = pmu.csv "counts.csv",
}
