-- SPDX-License-Identifier: GPL-2.0-only
-- The module that scripts get from require "pmulua". It is compiled into the library.

---@alias pmulua.Duration string such as "250us", "1ms", "1.5s", "2m", "1h" or "7d"

---@class pmulua.Interval
---@field time number Unix seconds at its end
---@field mono_ns integer CLOCK_MONOTONIC at its end
---@field duration_ns integer
---@field flags string any of late, lost, partial and exit, joined with |

---@class pmulua.Row: pmulua.Interval
---@field watch string
---@field coverage number
---@field pid? integer
---@field tid? integer
---@field name? string
---@field cgroup? string
---@field cpu? integer
---@field [string] number each event and metric; nil if it is unknown

---@class pmulua.Alert
---@field alert string
---@field watch string
---@field state "firing"|"cleared"
---@field severity "warning"|"failure"
---@field time number
---@field mono_ns integer
---@field pid? integer
---@field tid? integer
---@field name? string
---@field cgroup? string
---@field cpu? integer
---@field metric? string
---@field value? number
---@field limit? number
---@field reason? "exited"|"unmatched"
---@field message? string

---@class pmulua.Rule what watch:alert returns

---@class pmulua.Trigger
---@field signal? string
---@field mark? string
---@field at? number Unix seconds
---@field alert? string

---@class pmulua.Output
---@class pmulua.Action

---@class pmulua.FileKeys
---@field [1]? string
---@field path? string "-" is stdout
---@field every? pmulua.Duration fold to this first
---@field append? boolean
---@field rotate? string a time such as "1h", or a size such as "1GB"
---@field keep? integer how many rotated files; by default all

---@class pmulua.PerfStatKeys: pmulua.FileKeys
---@field format? "text"|"csv"|"json"|"emon" by default "text"
---@field separator? string implies "csv"
---@field per? "cpu"|"core"|"die"|"socket"|"node" for a watch with per = "cpu"
---@field summary? boolean the totals at the end; by default false
---@field intervals? boolean by default true
---@field merge? boolean add up the parts of an event; by default true

---@class pmulua.SocketKeys
---@field [1]? string
---@field path? string
---@field every? pmulua.Duration fold to this first
---@field mode? string by default "0600"

---@class pmulua.GraphiteKeys
---@field [1]? string "host:port"
---@field path? string the same
---@field every? pmulua.Duration "1s" or more
---@field prefix? string goes in front of each name, such as "collectd."
---@field host? string by default this machine's name

---@class pmulua.ExecKeys
---@field [integer] string|number the program and its arguments
---@field timeout? pmulua.Duration
---@field user? string

---@class pmulua.WebhookKeys
---@field [1]? string
---@field url? string http or https
---@field timeout? pmulua.Duration for each try
---@field retries? integer
---@field headers? string|table<integer|string, string>

---@class pmulua.CaptureKeys
---@field [1]? string
---@field path? string a number is added to a name that is taken
---@field before? pmulua.Duration by default "10s"
---@field after? pmulua.Duration by default "2s"
---@field keep? integer how many captures to keep; by default all

---@class pmulua.SignalKeys
---@field [1]? string|integer
---@field signal? string|integer such as "STOP", "SIGUSR1" or 9
---@field to? integer|string a pid, or a pidfile

---@class pmulua.ProcessKeys
---@field name? string|string[]
---@field cmdline? string|string[]
---@field user? string|integer|(string|integer)[]
---@field pid? integer|integer[]
---@field pidfile? string|string[]
---@field exclude? string|string[]
---@field children? boolean

---@alias pmulua.Process string|integer|pmulua.ProcessKeys
---@alias pmulua.Metric string|fun(s: pmulua.Row): number?
---@alias pmulua.Response pmulua.Action|pmulua.Output|fun(a: pmulua.Alert)

---@class pmulua.WatchKeys
---@field name? string
---@field process? pmulua.Process|pmulua.Process[]
---@field cgroup? string|string[]
---@field command? string|(string|number)[]
---@field cpus? string|integer|integer[]
---@field per? "process"|"thread"|"name"|"cgroup"|"cpu"|"total"
---@field events? string|table<integer|string, string|string[]>
---@field metrics? string|table<integer|string, pmulua.Metric>
---@field every? pmulua.Duration
---@field duration? pmulua.Duration
---@field start? pmulua.Trigger|pmulua.Rule
---@field stop? pmulua.Trigger|pmulua.Rule
---@field zeros? boolean
---@field max_series? integer
---@field engine? "auto"|"task"|"cpu"
---@field output? pmulua.Output|pmulua.Output[]
---@field on_row? fun(s: pmulua.Row)
---@field on_interval? fun(rows: pmulua.Row[], interval: pmulua.Interval)

---@class pmulua.RegionKeys
---@field name? string
---@field command? string|(string|number)[]
---@field functions? string|string[]
---@field per? "thread"|"name"
---@field events? string|table<integer|string, string|string[]>
---@field metrics? string|table<integer|string, pmulua.Metric>
---@field every? pmulua.Duration
---@field duration? pmulua.Duration
---@field start? pmulua.Trigger|pmulua.Rule
---@field stop? pmulua.Trigger|pmulua.Rule
---@field zeros? boolean
---@field max_series? integer
---@field output? pmulua.Output|pmulua.Output[]
---@field on_row? fun(s: pmulua.Row)
---@field on_interval? fun(rows: pmulua.Row[], interval: pmulua.Interval)

---@class pmulua.AlertKeys
---@field name? string
---@field severity? "warning"|"failure"
---@field metric? string
---@field above? number|string
---@field below? number|string
---@field budget? number|string
---@field when? fun(s: pmulua.Row): any
---@field absent? pmulua.Duration
---@field only_if? fun(s: pmulua.Row): any
---@field clear_at? number|string
---@field cooldown? pmulua.Duration
---@field window? pmulua.Duration
---@field sustained? pmulua.Duration
---@field min_coverage? number
---@field action? pmulua.Response|pmulua.Response[]
---@field on_clear? pmulua.Response|pmulua.Response[]

---@class pmulua.ProfileKeys
---@field event? string by default cycles, or cpu-clock without a PMU
---@field stacks? boolean
---@field period? integer|pmulua.Duration events between two samples
---@field frequency? integer about so many samples a second
---@field precise? 0|1|2|3 the highest level to try
---@field name? string
---@field process? pmulua.Process|pmulua.Process[]
---@field cgroup? string|string[]
---@field command? string|(string|number)[]
---@field cpus? string|integer|integer[]
---@field per? "process"|"thread"|"name"|"cgroup"|"cpu"|"total"
---@field every? pmulua.Duration
---@field duration? pmulua.Duration
---@field start? pmulua.Trigger|pmulua.Rule
---@field stop? pmulua.Trigger|pmulua.Rule
---@field max_series? integer
---@field output? pmulua.Output|pmulua.Output[]
---@field on_row? fun(s: pmulua.Row)
---@field on_interval? fun(rows: pmulua.Row[], interval: pmulua.Interval)

---@class pmulua.Event
---@field time number
---@field mono_ns integer
---@field pid? integer
---@field tid? integer
---@field cpu? integer
---@field name string the process's
---@field thread string
---@field event string
---@field fields table<string, any> integers, strings and lists of integers
---@field text string
---@field has fun(self: pmulua.Event, field: string): boolean

---@class pmulua.TraceKeys
---@field event string|string[] tracepoints, or globs of them
---@field filter? string in the kernel's syntax
---@field on_event? fun(e: pmulua.Event)
---@field name? string
---@field process? pmulua.Process|pmulua.Process[]
---@field cgroup? string|string[]
---@field command? string|(string|number)[]
---@field cpus? string|integer|integer[]
---@field per? "process"|"thread"|"name"|"cgroup"|"cpu"|"total"
---@field every? pmulua.Duration
---@field duration? pmulua.Duration
---@field start? pmulua.Trigger|pmulua.Rule
---@field stop? pmulua.Trigger|pmulua.Rule
---@field max_series? integer
---@field output? pmulua.Output|pmulua.Output[]
---@field on_row? fun(s: pmulua.Row)
---@field on_interval? fun(rows: pmulua.Row[], interval: pmulua.Interval)

---@class pmulua.Stats
---@field intervals integer
---@field late integer
---@field lost integer intervals that lost records
---@field events? integer that a trace has seen
---@field lost_events? integer
---@field unordered? integer

---@class pmulua.Value
---@field watch string
---@field name string
---@field subject? string
---@field value? number

---@class pmulua.EmitKeys
---@field alert? string
---@field watch? string
---@field state? "firing"|"cleared"
---@field severity? "warning"|"failure"
---@field pid? integer
---@field tid? integer
---@field name? string
---@field cgroup? string
---@field cpu? integer
---@field metric? string
---@field value? number
---@field limit? number
---@field message? string
---@field action? pmulua.Response|pmulua.Response[]

---@class pmulua.Watch
---@field alert fun(self: pmulua.Watch, keys: pmulua.AlertKeys): pmulua.Rule
---@field totals fun(self: pmulua.Watch): pmulua.Row
---@field stats fun(self: pmulua.Watch): pmulua.Stats

---What the library provides in C.
---@class pmulua.Core
---@field watch fun(keys: pmulua.WatchKeys): pmulua.Watch
---@field regions fun(keys: pmulua.RegionKeys): pmulua.Watch
---@field define fun(name: string, event: string)
---@field load_events fun(path: string)
---@field profile fun(keys: pmulua.ProfileKeys): pmulua.Watch
---@field trace fun(keys: pmulua.TraceKeys): pmulua.Watch
---@field count fun(name: string, amount?: number, subject?: string)
---@field gauge fun(name: string, value: number?, subject?: string)
---@field values fun(): pmulua.Value[]
---@field supported fun(event: string): boolean, string?
---@field emit fun(keys: pmulua.EmitKeys)
---@field mark fun(name: string)
---@field stop fun(status?: integer)
---@field timer fun(period: pmulua.Duration, callback: fun(): boolean?)
---@field on_exit fun(callback: fun())
---@field exit fun(status: integer)
---@field log fun(line: string)
---@field suggest fun(word: string, keys: table): string?
---@field with_signals fun(callback: function, ...: any): ...
---@field methods table<string, function>
---@field constructors table<function, string>
---@field event_sets table<string, string>
---@field in_daemon boolean
---@field version string
local core = ...

---Makes reading a name that is not there an error, so that a typo does not pass for nil.
---@generic T: table
---@param names T
---@param label string
---@return T
local function strict(names, label)
  return setmetatable(names, {
    __index = function(_, key)
      local known = {}
      for name in pairs(names) do
        known[#known + 1] = name
      end
      table.sort(known)
      local hint = core.suggest(tostring(key), names) or ("it has " .. table.concat(known, ", "))
      error(('%s has no "%s"; %s'):format(label, tostring(key), hint), 2)
    end,
  })
end

---Outputs and actions are tables with a tag. The watch or alert that takes one checks its keys.
---@param kind string
---@return fun(...: any): any
local function constructor(kind)
  local tag = { __kind = kind }
  local function construct(...)
    local keys = { ... }
    if #keys == 1 and type(keys[1]) == "table" then
      keys = {}
      for key, value in pairs((...)) do
        keys[key] = value
      end
    end
    return setmetatable(keys, tag)
  end
  core.constructors[construct] = kind
  return construct
end

---Each set as a list of its events, or of its one group.
---@return table<"default"|"sched"|"faults"|"cpu"|"cache"|"branch"|"tlb", string[]>
local function event_sets()
  local sets = {}
  for name, text in pairs(core.event_sets) do
    sets[name] = {}
    for item in text:gmatch(text:find "^{" and "%b{}" or "[^,]+") do
      table.insert(sets[name], item)
    end
  end
  return sets
end

---@class pmulua
local pmu = {
  version = core.version,
  watch = core.watch,
  regions = core.regions,
  define = core.define,
  load_events = core.load_events,
  profile = core.profile,
  trace = core.trace,
  count = core.count,
  gauge = core.gauge,
  values = core.values,
  supported = core.supported,
  emit = core.emit,
  mark = core.mark,
  stop = core.stop,
  timer = core.timer,
  on_exit = core.on_exit,

  ---@type fun(path: string|pmulua.FileKeys): pmulua.Output
  csv = constructor "csv",
  ---@type fun(path: string|pmulua.FileKeys): pmulua.Output
  jsonl = constructor "jsonl",
  ---@type fun(path?: string|pmulua.FileKeys): pmulua.Output
  table = constructor "table",
  ---@type fun(path: string|pmulua.PerfStatKeys): pmulua.Output
  perf_stat = constructor "perf_stat",
  ---@type fun(path: string|pmulua.FileKeys): pmulua.Output
  record = constructor "record",
  ---@type fun(path: string|pmulua.SocketKeys): pmulua.Output
  socket = constructor "socket",
  ---@type fun(address: string|pmulua.GraphiteKeys): pmulua.Output
  graphite = constructor "graphite",

  ---@type fun(program: string|pmulua.ExecKeys): pmulua.Action
  exec = constructor "exec",
  ---@type fun(url: string|pmulua.WebhookKeys): pmulua.Action
  webhook = constructor "webhook",
  ---@type fun(signal: string|integer|pmulua.SignalKeys): pmulua.Action
  signal = constructor "signal",
  ---@type fun(path: string|pmulua.CaptureKeys): pmulua.Action
  capture = constructor "capture",
  ---@type fun(): pmulua.Action
  log = constructor "log",
  ---@type fun(): pmulua.Action
  notify = constructor "notify",

  events = strict(event_sets(), "pmu.events"),
}

strict(core.methods, "a watch")
package.loaded.pmulua = strict(pmu, "pmulua")
return pmu
