"""Kill, starve, damage and race each stage at random. After each, the next run must write the usual bytes.

python scripts/stress.py [ROUNDS [SEED]]
"""

import contextlib
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import load

RUN = "run --data data --vectors data/glove.txt --config smoke --model rcnn --model linear --folds 2 --epochs 3"
RUN += " --probabilities probabilities.csv"
STAGES = "prepare", "embed", "member", "train", "threshold"
WRITERS = {
    RUN: "submission.csv probabilities.csv",
    "export --out model": "model/member-0.npz model/words.json",
    "predict model data/test.csv --out scored.csv": "scored.csv",
}


def start(command, **options):
    arguments = [sys.executable, "-m", "qiqc", *command.split()]
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def finish(process, *statuses):
    errors = process.communicate()[1]
    assert process.returncode in statuses and "Traceback" not in errors, (process.args, process.returncode, errors)


def written(command):
    return [Path(name).read_bytes() for name in WRITERS[command].split()]


def kill(command, pattern, seconds):
    """At a random moment within `seconds` after a path like `pattern` appears."""
    earlier, process = set(Path().glob(pattern)), start(command, process_group=0)
    while process.poll() is None and not set(Path().glob(pattern)) - earlier:
        time.sleep(0.001)
    time.sleep(random.uniform(0, seconds))
    chosen = random.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, chosen)
    finish(process, 0, 128 + chosen, -chosen)
    return process.returncode


def starve(command, largest):
    size = int(largest ** random.uniform(0.4, 1))
    process = start(command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    finish(process, 0, 1)
    return process.returncode


def race(command):
    for process in start(command), start(command):
        finish(process, 0)
    return 0


def damage(files):
    path = random.choice(files)
    content = path.read_bytes()
    at = random.randrange(len(content))
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    path.write_bytes(random.choice([content[:at], flipped]))
    return path.name


def main(rounds=3, seed=0):
    random.seed(seed)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on its deafness to Ctrl-C
    load.write_tables(Path("data"), 20_000, 20_000)
    load.write_vectors(Path("data"), 20_000)
    usual = {}
    for command in WRITERS:
        finish(start(command), 0)
        usual[command] = written(command)

    def recover(command, title, outcome):
        assert written(command) == usual[command], f"{title} harmed the earlier output"
        finish(start(command), 0)
        assert written(command) == usual[command], f"{title} changed the result"
        print(f"{title}: {outcome}, then the usual result", flush=True)

    for _ in range(rounds):
        for stage in STAGES:
            folder = Path("artifacts", stage)
            manifests = [json.loads(path.read_bytes()) for path in folder.glob(f"{'?' * 16}/manifest.json")]
            seconds = sum(manifest["seconds"] for manifest in manifests)
            files = sorted(folder.glob(f"{'?' * 16}/*"))
            largest = max(path.stat().st_size for path in files)
            recover(RUN, f"{stage}, damaged", damage(files))
            for title, harm, details in (
                ("killed", kill, (f"{folder}/*.building", seconds)),
                ("out of space", starve, (largest,)),
                ("twice at once", race, ()),
            ):
                shutil.rmtree(folder)
                recover(RUN, f"{stage}, {title}", harm(RUN, *details))
        for command, outputs in WRITERS.items():
            name = command.split()[0]
            recover(command, f"{name}, killed", kill(command, ".*", 0.05))
            recover(command, f"{name}, out of space", starve(command, os.path.getsize(outputs.split()[0])))
            recover(command, f"{name}, twice at once", race(command))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(*map(int, sys.argv[1:]))
