-- What pmulua.service runs, as /etc/pmulua/service.lua: a week of each program's CPU share, faults
-- and switches. Relative paths start at /var/lib/pmulua, and alerts go to the journal.
local pmu = require "pmulua"

pmu.watch {
  name = "programs",
  per = "name",
  events = pmu.events.default,
  metrics = "cpu-percent",
  every = "10s",
  output = pmu.csv { "programs.csv", append = true, rotate = "1d", keep = 7 },
}
