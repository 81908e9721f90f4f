-- Fails a CI job if its command takes too many page faults.
-- Usage: pmulua --fail-on-alert gate.lua BUDGET -- COMMAND...
local pmu = require "pmulua"

local job = pmu.watch { name = "job", events = "page-faults" }
job:alert { metric = "page-faults", budget = assert(arg[1], "give a budget, such as 100k") }
