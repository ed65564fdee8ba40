import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass

import pytest
from hypothesis import settings

os.environ["HF_HUB_OFFLINE"] = "1"  # No test downloads anything.
os.environ["HF_HOME"] = os.path.join(tempfile.gettempdir(), "qiqc-tests-no-models")  # Nor finds it cached.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

QIQC = [sys.executable, "-m", "qiqc"]
SMOKE = ("--config", "smoke")
LINEAR = ("--model", "linear", "--folds", "1")


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def qiqc(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder, and check its exit status."""
    from qiqc.cli.main import status_of

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        outcome = Outcome(status_of(list(map(str, arguments))), *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


def in_a_process(*arguments, **options):
    return subprocess.run([*QIQC, *map(str, arguments)], capture_output=True, text=True, **options)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    from qiqc.commands.demo import write_demo

    folder = tmp_path_factory.mktemp("sample")
    write_demo(folder, train_rows=1000, test_rows=120)
    return folder


@pytest.fixture
def data(sample, tmp_path):
    """A Kaggle-shaped folder that the test may change."""
    return shutil.copytree(sample, tmp_path / "data")


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def topics(path, names, rows=240):
    """A table in which one word gives each class away."""
    return write_csv(
        path, ["text", "label"], [(f"note {i} on w{i % len(names)}x today", names[i % len(names)]) for i in range(rows)]
    )
