-- For wrk: post the file that BODY names, and end with one line of JSON.
wrk.method = "POST"
wrk.body = io.open(os.getenv("BODY"), "rb"):read("*a")

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"rate": %f, "median": %f, "p99": %f, "failed": %d}',
    summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3,
    latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout
  ))
end
