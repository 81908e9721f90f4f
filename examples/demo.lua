-- Watches processes named bursty every millisecond, and calls a script when they burst.
-- Usage: pmulua demo.lua OUT.csv -- ./bursty
local pmu = require "pmulua"

local csv = arg[1] or "demo.csv"
local here = arg[0]:match "^(.*/)" or "./"

local event, limit = "cache-misses", "1M/s"
if pmu.supported(event) then
  print("This machine has a PMU, so the demo counts cache misses.")
else
  event, limit = "page-faults", "10k/s"
  print("This machine has no PMU that counts cache misses, so the demo counts page faults.")
end

local bursty = pmu.watch {
  name = "demo",
  process = "bursty",
  events = { "task-clock", event },
  metrics = "cpu-percent",
  every = "1ms",
  output = pmu.csv(csv),
}

bursty:alert {
  name = "burst",
  metric = event, above = limit, window = "10ms", sustained = "20ms",
  action = pmu.exec { here .. "on-alert.sh" },
}

pmu.on_exit(function()
  local totals = bursty:totals()
  print(("Counted %s %s in %d intervals."):format(totals[event], event,
    bursty:stats().intervals))
end)
