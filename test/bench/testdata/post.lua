-- For wrk: posts the file that the first argument names, and prints one line of figures. An empty file means a GET.
function init(args)
  local body = io.open(args[1]):read("*a")
  if body ~= "" then
    wrk.method, wrk.body = "POST", body
    wrk.headers["Content-Type"] = "application/json"
  end
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format("figures %d %d %d %d\n", summary.requests, summary.duration,
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
