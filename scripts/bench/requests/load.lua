-- wrk's script. Its arguments are a file with a body on each line, the mean pause in milliseconds
-- before each request of a connection, and optionally a file that gets each distinct answer.
local requests, turn, threads = {}, 0, {}
answers, answers_path = {}, ""

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body))
  end
  -- wrk is faster for each of these two functions that is not defined.
  local pause = tonumber(arguments[2])
  if pause > 0 then
    delay = function() return math.floor(2 * pause * math.random() + 0.5) end
  end
  if arguments[3] then
    answers_path = arguments[3]
    response = function(_, _, body) answers[body] = true end
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local thread = threads[1]
  if thread:get("answers_path") ~= "" then
    local file = assert(io.open(thread:get("answers_path"), "w"))
    for body in pairs(thread:get("answers")) do file:write(body) end
    file:close()
  end
  local errors = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p50_ms": %f, "p99_ms": %f, "failures": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
