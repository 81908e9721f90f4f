-- The bytes that each program sends and receives through IP sockets. It needs Linux 6.3.
-- In collectd: HOST/pmulua-net_PROGRAM/derive-sent and derive-received.
--   pmulua -d 10s net-bytes.lua
local pmu = require "pmulua"

local MSG_PEEK = 2

pmu.trace {
  name = "net",
  event = { "sock:sock_send_length", "sock:sock_recv_length" },
  filter = "ret > 0 && (family == 2 || family == 10)",
  on_event = function(e)
    if e.event == "sock:sock_send_length" then
      pmu.count("sent", e.fields.ret, e.name)
    elseif e.fields.flags & MSG_PEEK == 0 then
      pmu.count("received", e.fields.ret, e.name)
    end
  end,
}
