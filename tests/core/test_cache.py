"""Kills, full disks, damage and company: each time, the next run gives the right result."""

import os
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import LINEAR, QIQC, SMOKE, in_a_process, topics

from qiqc.core import cache as cache_module
from qiqc.core import cleaning
from qiqc.core.cache import Cache
from qiqc.core.errors import QiqcError
from qiqc.core.manifest import Recipe
from qiqc.core.records import Record
from qiqc.stages import prepare

RECIPE = Recipe(stage="stage", title="thing", settings={"size": 1}, inputs={}, code="code")


def test_the_same_work_is_built_once(tmp_path):
    builds = []

    def build(out):
        builds.append(out)
        time.sleep(0.1)
        (out / "file").write_text("made")
        return Record()

    with ThreadPoolExecutor(4) as pool:
        entries = list(pool.map(lambda _: Cache(tmp_path).fetch(RECIPE, build), range(4)))
    assert len(builds) == 1 and [(entry.path / "file").read_text() for entry in entries] == ["made"] * 4


def test_a_large_files_digest_is_remembered_until_its_content_changes(tmp_path, monkeypatch):
    path, cache = tmp_path / "large", Cache(tmp_path / "work")
    path.write_bytes(bytes(cache_module.SMALL_FILE))
    time.sleep(0.1)
    first, stat = cache.digest(path), path.stat()
    with monkeypatch.context() as patch:
        patch.setattr(cache_module, "file_digest", None)
        assert cache.digest(path) == first
    with path.open("r+b") as file:
        file.write(b"x")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    time.sleep(0.1)
    assert cache.digest(path) != first


def test_any_damaged_file_is_reported_and_rebuilt(qiqc, data):
    qiqc("run", "--data", data, *SMOKE, "--probabilities", "right.csv")
    for i, path in enumerate(sorted(Path("artifacts").glob("*/*/*"))):
        content = path.read_bytes()
        path.write_bytes(content[:-2] if i % 2 else content[:-3] + bytes([content[-3] ^ 1]) + content[-2:])
        assert "is damaged" in qiqc("submit", "--probabilities", "again.csv").err, path
        assert Path("again.csv").read_bytes() == Path("right.csv").read_bytes()


def test_two_runs_at_once_and_a_full_disk(data, tmp_path):
    arguments = "run", "--data", data, *LINEAR
    full = in_a_process(
        *arguments, cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
    )
    assert full.returncode == 1 and "disk is full" in full.stderr and "Traceback" not in full.stderr
    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda name: in_a_process(*arguments, "--out", name, cwd=tmp_path), "ab"))
    assert [done.returncode for done in both] == [0, 0]
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert sum(done.stderr.count("train linear fold 1: building") for done in both) == 1


def test_a_killed_run_resumes_and_ends_as_an_unbroken_one(qiqc, data):
    slowly = "--epochs", "30", "--set", "train.patience=30"
    arguments = ["run", "--data", str(data), *SMOKE, "--vectors", "none", *slowly]
    with subprocess.Popen([*QIQC, *arguments], stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "epoch 3/30" in line)
        process.kill()
    resumed = qiqc(*arguments, "--probabilities", "resumed.csv").err
    assert "resuming after epoch" in resumed and "epoch 1/30" not in resumed
    qiqc(*arguments, "--work", "other", "--probabilities", "unbroken.csv")
    assert Path("resumed.csv").read_bytes() == Path("unbroken.csv").read_bytes()


def test_clean_touches_only_what_qiqc_wrote(qiqc, data):
    kept = qiqc("run", "--data", data, *LINEAR, "--json").json["train"]["run"]
    qiqc("run", "--data", data, *LINEAR, "--set", "linear.c=2")
    inside_an_entry = next(Path("artifacts/threshold").glob("*/")) / "remark.txt"
    names = "notes.txt", "train/best.txt", "train/1700000000123456/photo.txt", "train/1700000000123457.json"
    mine = sorted([inside_an_entry, *(Path("artifacts", name) for name in names)])
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    with Cache(Path("artifacts")).in_use(), pytest.raises(QiqcError, match="Another qiqc command"):
        cleaning.clean(Cache(Path("artifacts")), ("train",), set())
    qiqc("clean", "--keep", kept)
    assert [run["run"] for run in qiqc("compare", "--json").json["runs"]] == [kept]
    qiqc("submit", "--run", kept)
    qiqc("clean")
    assert sorted(path for path in Path("artifacts").rglob("*") if path.is_file()) == mine
    assert qiqc("status", "--json").json["artifacts"] == []


def test_a_table_that_is_edited_while_it_is_read_is_not_cached(qiqc, tmp_path, monkeypatch):
    table = topics(tmp_path / "t.csv", "ab")
    encode = prepare.encode

    def edit_and_encode(*arguments):
        topics(table, "xy")
        return encode(*arguments)

    monkeypatch.setattr(prepare, "encode", edit_and_encode)
    assert "changed while it was being read" in qiqc("prepare", "--train", table, status=2).err
    assert not list(Path("artifacts").glob("prepare/*/"))
