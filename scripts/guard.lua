-- SPDX-License-Identifier: GPL-2.0-only
-- Adapts Lua's own library to a host that may run as root. It is compiled into the library.
-- Scripts are trusted, so this guards against accidents and planted files; it is no sandbox.

-- luacheck: globals load loadfile dofile print os.exit os.execute io.popen

---@type pmulua.Core
local core = ...

---@param path string
---@return string
local function without_relative_entries(path)
  local kept = {}
  for entry in path:gmatch "[^;]+" do
    if entry:sub(1, 1) == "/" then
      kept[#kept + 1] = entry
    end
  end
  return table.concat(kept, ";")
end

package.path = without_relative_entries(package.path)
package.cpath = without_relative_entries(package.cpath)

-- Lua does not verify binary chunks, so only text is loaded.
local load_any, loadfile_any = load, loadfile

---@diagnostic disable: duplicate-set-field

---@param chunk string|function
---@param name? string
---@param ... table
---@return function?, string?
function load(chunk, name, _, ...)
  return load_any(chunk, name, "t", ...)
end

---@param path? string
---@param ... table
---@return function?, string?
function loadfile(path, _, ...)
  return loadfile_any(path, "t", ...)
end

---@param path? string
---@return any ...
function dofile(path)
  local chunk, problem = loadfile_any(path, "t")
  return (chunk or error(problem, 0))()
end

---@param name string
---@return function|string|nil, string?
package.searchers[2] = function(name)
  local path, tried = package.searchpath(name, package.path)
  if not path then
    return tried
  end
  local chunk, problem = loadfile_any(path, "t")
  return chunk or error(problem, 0), path
end

---@param name string
---@param remedy string
---@return function
local function refusal(name, remedy)
  return function()
    error(("%s is not allowed inside a daemon; %s"):format(name, remedy), 2)
  end
end

if core.in_daemon then
  os.exit = refusal("os.exit", "pmu.stop() ends this script's watches")
  os.execute = refusal("os.execute", "use pmu.exec as an alert's action")
  io.popen = refusal("io.popen", "use pmu.exec as an alert's action")

  ---A daemon has no terminal, so this goes to its log.
  ---@param ... any
  function print(...)
    local parts = table.pack(...)
    for i = 1, parts.n do
      parts[i] = tostring(parts[i])
    end
    core.log(table.concat(parts, " ", 1, parts.n))
  end
  return
end

local execute, popen = os.execute, io.popen

---@param status? boolean|integer
function os.exit(status)
  core.exit(type(status) == "number" and status or status == false and 1 or 0)
end

---@param ... string
---@return any ...
function os.execute(...)
  return core.with_signals(execute, ...)
end

---@param ... string
---@return any ...
function io.popen(...)
  return core.with_signals(popen, ...)
end
