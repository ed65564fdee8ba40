"""Kill, starve, damage and race each stage at random. After each, the next run must write the usual bytes.

python -m scripts.checks.stress [--rounds 3] [--seed 0] [--rows 20000] [--model rcnn --model linear] [--set KEY=VALUE]
"""

import argparse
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

from scripts import load

RUN = "run --data data --vectors data/glove.txt --config smoke --folds 2 --epochs 3 --probabilities probabilities.csv"
STAGES = "prepare", "embed", "pretrain", "member", "train", "threshold"
EXPORT = "export --out model"
PREDICT = "predict model data/test.csv --out scored.csv"
# What each command writes, as patterns.
OUTPUTS = {"run": ("submission.csv", "probabilities.csv"), "export": ("model/*.npz",), "predict": ("scored.csv",)}
ENTRY = "?" * 16  # matches the name of a cached folder


def start(command, **options):
    arguments = [sys.executable, "-m", "qiqc", *command.split()]
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def finish(process, *statuses):
    errors = process.communicate()[1]
    assert process.returncode in statuses and "Traceback" not in errors, (process.args, process.returncode, errors)


def written(command):
    """The bytes of each file that the command has written."""
    return {path: path.read_bytes() for pattern in OUTPUTS[command.split()[0]] for path in Path().glob(pattern)}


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


def forget_readers(stage):
    """Pretrained weights are opened only to train a member, so cached members would leave the harm unnoticed."""
    if stage == "pretrain":
        shutil.rmtree("artifacts/member")


def main(rounds, seed, rows, models, settings):
    random.seed(seed)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on its deafness to Ctrl-C
    load.write_tables(Path("data"), rows, rows)
    load.write_vectors(Path("data"), rows)
    run = " --model ".join([RUN, *(models or ["rcnn", "linear"])])
    run = " --set ".join([run, *settings])
    usual = {}
    for command in run, EXPORT, PREDICT:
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
            manifests = [json.loads(path.read_bytes()) for path in folder.glob(f"{ENTRY}/manifest.json")]
            if not manifests:  # Not every recipe has every stage.
                continue
            seconds = sum(manifest["seconds"] for manifest in manifests)
            files = sorted(folder.glob(f"{ENTRY}/*"))
            largest = max(path.stat().st_size for path in files)
            forget_readers(stage)
            recover(run, f"{stage}, damaged", damage(files))
            for title, harm, details in (
                ("killed", kill, (f"{folder}/*.building", seconds)),
                ("out of space", starve, (largest,)),
                ("twice at once", race, ()),
            ):
                shutil.rmtree(folder)
                forget_readers(stage)
                recover(run, f"{stage}, {title}", harm(run, *details))
        for command in run, EXPORT, PREDICT:
            name = command.split()[0]
            recover(command, f"{name}, killed", kill(command, ".*", 0.05))
            recover(command, f"{name}, out of space", starve(command, max(map(len, usual[command].values()))))
            recover(command, f"{name}, twice at once", race(command))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--model", action="append", dest="models")
    parser.add_argument("--set", action="append", dest="settings", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main(**vars(options))
