"""Load `qiqc serve` with wrk on loopback, and print requests a second, errors and memory, round by round.

Each request holds one text. Before each round, the same server is asked for /health, which shows what HTTP alone costs.
wrk shares the machine with the server. Debian's package of it is `wrk`.

    python -m scripts.speed.serve MODEL [--table FILE] [--rounds 6] [--seconds 10] [--connections 32]
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

import qiqc
from qiqc.commands.predict import table_source
from qiqc.core.settings import DataSettings
from qiqc.data.text import FIELD_SEPARATOR

MOST_TEXTS = 100_000
BASELINE_SECONDS = 2
TOKEN = "load-test"
# With a file of bodies as its argument, it posts them in turn from a random start.
WRK_SCRIPT = """
local requests, turn = {}, 0

function init(arguments)
  wrk.headers["Authorization"] = "Bearer " .. arguments[1]
  if not arguments[2] then requests[1] = wrk.format() return end
  for body in io.lines(arguments[2]) do requests[#requests + 1] = wrk.format("POST", nil, nil, body) end
  math.randomseed(os.time())
  turn = math.random(#requests)
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do errors = errors + count end
  local figures = {summary.requests, summary.duration, errors, latency:percentile(50), latency:percentile(99)}
  print(table.concat(figures, " "))
end
"""


@dataclass(frozen=True)
class Load:
    requests: float
    microseconds: float
    errors: float  # failed connections, timeouts, and statuses from 400
    median_microseconds: float
    slowest_percent_microseconds: float

    @property
    def rate(self):
        return self.requests / self.microseconds * 1e6


def request_bodies(model, table):
    """One for each text of the table or, without one, for each of some made-up questions."""
    columns = len(model.columns.text)
    if table:
        texts = []
        for rows in table_source(model, table, DataSettings()).blocks:
            texts += rows.table["text"].to_pylist()
            if len(texts) >= MOST_TEXTS:
                break
    else:
        questions = [f"Why do {count} people in my town think that the sky is blue?" for count in range(MOST_TEXTS)]
        texts = [FIELD_SEPARATOR.join([question] * columns) for question in questions]
    rows = [text.split(FIELD_SEPARATOR) if columns > 1 else text for text in texts[:MOST_TEXTS]]
    return [json.dumps({"texts": [row]}) for row in rows]


def wrk(script, url, seconds, connections, *bodies):
    options = ["--threads", 1, "--connections", connections, "--duration", f"{seconds}s", "--script", script]
    printed = subprocess.check_output(["wrk", *map(str, options), url, "--", TOKEN, *bodies], text=True)
    return Load(*map(float, printed.splitlines()[-1].split()))


def measure(process, url, script, bodies, rounds, seconds, connections):
    print("round  requests/s  of /health  median ms  99% ms  CPU ms each  errors  memory MB")
    loads = []
    for number in range(1, rounds + 1):
        baseline = wrk(script, f"{url}/health", BASELINE_SECONDS, connections)
        cpu_before = cpu_seconds(process)
        load = wrk(script, f"{url}/predict", seconds, connections, bodies)
        cpu_each = (cpu_seconds(process) - cpu_before) / max(load.requests, 1)
        print(
            f"{number:5}  {load.rate:10,.0f}  {load.rate / baseline.rate:10.2f}  "
            f"{load.median_microseconds / 1e3:9.1f}  {load.slowest_percent_microseconds / 1e3:6.1f}  "
            f"{cpu_each * 1e3:11.2f}  {load.errors:6.0f}  {process.memory_info().rss / 1e6:9.1f}",
            flush=True,
        )
        loads.append(load)
    errors = sum(load.errors for load in loads)
    print(
        f"median {statistics.median(load.rate for load in loads):,.0f} requests/s over {connections} connection(s); "
        f"{errors:.0f} errors in {sum(load.requests for load in loads):,.0f} requests"
    )
    return errors


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


def main(model, table, rounds, seconds, connections):
    if not shutil.which("wrk"):
        sys.exit("Error: wrk is missing. On Debian, run: apt-get install wrk")
    command = [sys.executable, "-m", "qiqc", "serve", model, "--port", "0", "--token", TOKEN, "--json"]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "load.lua")
        script.write_text(WRK_SCRIPT)
        bodies = Path(folder, "bodies.jsonl")
        bodies.write_text("\n".join(request_bodies(qiqc.load(model), table)))
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            try:
                url = json.loads(server.stdout.readline() or sys.exit("Error: the server did not start."))["url"]
                errors = measure(psutil.Process(server.pid), url, script, bodies, rounds, seconds, connections)
            finally:
                server.terminate()
    sys.exit(bool(errors))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="what `qiqc export` wrote")
    parser.add_argument("--table", type=Path, help="the texts to send; by default they are made up")
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--seconds", type=int, default=10, help="of each round")
    parser.add_argument("--connections", type=int, default=32)
    main(**vars(parser.parse_args()))
