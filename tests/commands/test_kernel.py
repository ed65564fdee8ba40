import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SMOKE, read_csv

from qiqc.data.inputs import SLUG

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("gpu", [True, False])
def test_the_metadata_keeps_the_internet_off(gpu, qiqc):
    qiqc("kernel", "--config", "competition", "--owner", "someone", "--gpu" if gpu else "--cpu")
    metadata = json.loads(Path("kernel/kernel-metadata.json").read_text())
    assert (metadata["enable_internet"], metadata["enable_gpu"], metadata["competition_sources"]) == (
        False,
        gpu,
        [SLUG],
    )
    assert metadata["id"] == f"someone/{metadata['title']}"
    script = Path("kernel", metadata["code_file"]).read_bytes()
    assert script.isascii() and len(script) < 1_000_000


@pytest.mark.parametrize(
    ("mount", "options"),
    [
        ("input", [*SMOKE, "--model", "rcnn", "--model", "dcnn", "--model", "linear"]),
        (f"input/{SLUG}", ["--config", "competition", "--model", "linear"]),
        (f"input/competitions/{SLUG}", ["--model", "linear"]),
    ],
)
def test_the_script_runs_alone_and_leaves_only_the_submission(mount, options, qiqc, data, tmp_path):
    """`make test-kaggle` sets KERNEL_PYTHON to an environment with the image's oldest versions and no qiqc."""
    qiqc("kernel", *options, "--owner", "someone")
    shutil.copytree(data, tmp_path / mount)
    working = tmp_path / "working"
    working.mkdir()
    done = subprocess.run(
        [os.environ.get("KERNEL_PYTHON", sys.executable), "-I", tmp_path / "kernel/kernel.py"],
        cwd=working,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    assert os.listdir(working) == ["submission.csv"] and len(read_csv(working / "submission.csv")) == 120
    assert b"\r" not in done.stderr and b"\x1b" not in done.stderr


@pytest.mark.parametrize(
    "options", [("--config", "distilled"), ("--model", "encoder"), ("--vectors", "hf:any"), ("--vectors", "mine.vec")]
)
def test_what_breaks_the_rules_is_refused(options, qiqc):
    assert "outside the competition's rules" in qiqc("kernel", "--owner", "someone", *options, status=2).err


@pytest.mark.parametrize(
    ("push", "status", "submitted"),
    [
        ("Kernel version 7 successfully pushed.", "KernelWorkerStatus.COMPLETE", True),
        ("Kernel push error: Maximum batch GPU session count reached.", "KernelWorkerStatus.COMPLETE", False),
        (
            "The following are not valid competition sources\nKernel version 7 successfully pushed.",
            "KernelWorkerStatus.COMPLETE",
            False,
        ),
        ("Kernel version 7 successfully pushed.", "KernelWorkerStatus.ERROR", False),
    ],
)
def test_pushing_fails_when_the_client_fails_but_exits_0(push, status, submitted, qiqc, tmp_path):
    qiqc("kernel", "--owner", "someone")
    client = tmp_path / "kaggle"
    client.write_text(
        f"""#!/bin/sh
case $2 in push) echo '{push}';;
status) echo 'x has status "{status}"';;
submit) echo "$@" > submitted;; esac
"""
    )
    client.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, ROOT / "scripts/push_kernel.py", "kernel", "--submit"], env=environment, capture_output=True
    )
    assert (done.returncode == 0) == Path("submitted").exists() == submitted
    assert not submitted or f"{SLUG} -k someone/qiqc-default -v 7 -f submission.csv" in Path("submitted").read_text()
