-- Runs before every script. The functions that it keeps in locals are out of the script's reach.
local host = ...
local charge, rehearse = host.charge, host.rehearse
local error, next, rawget, rawlen, select, tonumber, type = error, next, rawget, rawlen, select, tonumber, type
local concat, insert, remove, sort, unpack = table.concat, table.insert, table.remove, table.sort, table.unpack

-- Nothing that reads a file, loads code or writes to the process's output.
collectgarbage, dofile, load, loadfile = nil, nil, nil, nil
print = function() end

-- A script may catch its own errors, but not the end of its steps.
local protected = pcall
local function unless_spent(...)
  charge(0)
  return ...
end
pcall = function(...) return unless_spent(protected(...)) end

-- Lua counts no instructions in a handler of the budget's error, so the handler runs after the stack has unwound.
local function handled(handler, ok, ...)
  if ok then return ok, ... end
  return ok, (select(2, unless_spent(protected(handler, ...))))
end
xpcall = function(body, handler, ...) return handled(handler, unless_spent(protected(body, ...))) end

-- Nor does it count them in a finalizer.
local attach = setmetatable
setmetatable = function(target, meta)
  if type(meta) == "table" and rawget(meta, "__gc") ~= nil then error("__gc is not allowed", 2) end
  return attach(target, meta)
end

-- Lua's own order changes from run to run, and so would a message built in it.
pairs = function(map)
  if type(map) ~= "table" then error("bad argument #1 to 'pairs' (table expected, got " .. type(map) .. ")", 2) end
  local keys, names = {}, {}
  for key in next, map do
    local list = type(key) == "string" and names or keys
    list[#list + 1] = key
  end
  sort(names)
  for at = 1, #names do keys[#keys + 1] = names[at] end
  local at = 0
  return function()
    repeat at = at + 1 until keys[at] == nil or rawget(map, keys[at]) ~= nil
    return keys[at], rawget(map, keys[at])
  end
end

-- These loop in C, where no instruction is counted.
local function length(list) return type(list) == "table" and #list or 0 end
local function less(a, b) return a < b end
table.sort = function(list, order) return sort(list, order or less) end
table.concat = function(list, ...) charge(length(list)) return concat(list, ...) end
table.insert = function(list, ...)
  if select("#", ...) > 1 then charge(length(list)) end
  return insert(list, ...)
end
table.remove = function(list, at)
  if at then charge(length(list)) end
  return remove(list, at)
end
local function counted(...) charge(select("#", ...)) return ... end
table.unpack = function(...) return counted(unpack(...)) end

-- Argo CD's Lua is 5.1.
_G.unpack, table.getn = table.unpack, rawlen
table.maxn = function(list)
  local most = 0
  for key in next, list do
    if type(key) == "number" and key > most then most = key end
  end
  return most
end

-- Of `os` only the calendar is left, in UTC, at the caller's time.
local date = os.date
local calendar = { difftime = os.difftime }
calendar.date = function(format, time)
  format = format or "%c"
  local says_utc = format >= "!" and format < '"'
  return date(says_utc and format or "!" .. format, time or host.now)
end
calendar.time = function(fields)
  if fields == nil then return host.now end
  local function field(name, default)
    return tonumber(fields[name]) or default or error("field '" .. name .. "' missing in date table", 3)
  end
  local seconds = field("hour", 12) * 3600 + field("min", 0) * 60 + field("sec", 0)
  return host.seconds(field("year"), field("month"), field("day"), seconds)
end
os = host.open and calendar or nil

local modules = { os = calendar, table = table, string = string, math = math }
require = function(name) return modules[name] or error("module '" .. tostring(name) .. "' is not available", 2) end

if not host.open then return end

math.random, math.randomseed, string.dump = nil, nil, nil
local log = math.log
math.mod, math.log10 = math.fmod, function(number) return log(number, 10) end

local byte, find, gmatch, gsub, match, rep = string.byte, string.find, string.gmatch, string.gsub, string.match, string.rep
local function size(text) return type(text) == "string" and #text or 1 end
string.byte = function(...) return counted(byte(...)) end
string.rep = function(text, times, ...)
  charge((tonumber(times) or 0) / 16)
  return rep(text, times, ...)
end
string.find = function(text, pattern, start, plain)
  if plain then charge(size(text) * (1 + size(pattern) / 64) / 16) else rehearse(text, pattern, start, "find") end
  return find(text, pattern, start, plain)
end
string.match = function(text, pattern, start)
  rehearse(text, pattern, start, "match")
  return match(text, pattern, start)
end
string.gmatch = function(text, pattern)
  rehearse(text, pattern, 1, "gmatch")
  return gmatch(text, pattern)
end
string.gsub = function(text, pattern, replacement, most)
  charge(rehearse(text, pattern, 1, "gsub") * size(replacement) / 16)
  return gsub(text, pattern, replacement, most)
end
string.gfind = string.gmatch
