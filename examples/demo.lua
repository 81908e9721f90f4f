-- Watches processes named bursty every millisecond, and calls a script when they burst.
-- Beside OUT.csv it leaves the recording OUT.db, for "pmulua report".
-- Usage: pmulua demo.lua OUT.csv [page-faults] -- ./bursty
local pmu = require "pmulua"

local csv = arg[1] or "demo.csv"
local here = arg[0]:match "^(.*/)" or "./"

local event, limit = "page-faults", "10k/s"
if arg[2] ~= event then
  local supported, why = pmu.supported "cache-misses"
  if supported then
    event, limit = "cache-misses", "1M/s"
    print("This machine has a PMU, so the demo counts cache misses.")
  else
    print("Cache misses cannot be counted: " .. why)
    print("So the demo counts page faults.")
  end
end

local bursty = pmu.watch {
  name = "demo",
  process = "bursty",
  events = { "task-clock", event, "proc/rss/" },
  metrics = "cpu-percent",
  every = "1ms",
  output = { pmu.csv(csv), pmu.record(csv:gsub("%.csv$", "") .. ".db") },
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
