import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import SMOKE, read_csv, write_csv
from tiny_checkpoint import write_checkpoint

from qiqc.commands.kernel import script
from qiqc.commands.kernel.job import Job
from qiqc.commands.kernel.mounts import command_for
from qiqc.commands.request import Request
from qiqc.core.errors import QiqcError
from qiqc.data.inputs import SLUG

PUSH_KERNEL = Path(__file__).parents[2] / "scripts/kaggle/push_kernel.py"
SCRIPT = Path("kernel/kernel.py")
METADATA = Path("kernel/kernel-metadata.json")
MODEL = "lab/tiny/Transformers/default/1"
OTHER = ("--competition", "pets")
ATTACHED = (*OTHER, "--attach-model", MODEL)
# `make test-kaggle` sets this to an environment with the image's oldest versions and no qiqc.
KERNEL_PYTHON = os.environ.get("KERNEL_PYTHON")
slow = pytest.mark.skipif(not KERNEL_PYTHON, reason="only `make test-kaggle` runs this")
# Runs a script without the packages that Kaggle's image may lack, and stops it before it reaches for the network.
AS_ON_KAGGLE = """
import os, runpy, sys

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("The kernel used the network:", arguments, file=sys.stderr, flush=True)
        os._exit(1)

sys.addaudithook(refuse_network)
sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "chardet", "fastapi", "uvicorn"]))
runpy.run_path(sys.argv[1], run_name="__main__")
"""


@pytest.fixture
def kernel(qiqc):
    return lambda *options, status=0: qiqc("kernel", "--owner", "someone", *options, status=status)


def run_script(folder):
    (folder / "working").mkdir()
    arguments = [KERNEL_PYTHON or sys.executable, "-I", "-c", AS_ON_KAGGLE, folder / SCRIPT]
    return subprocess.run(arguments, cwd=folder / "working", capture_output=True)


@pytest.fixture
def command(kernel, tmp_path, monkeypatch):
    """Generate a kernel, and return the values of each option of the command that it would run."""
    (tmp_path / "input/competitions/pets").mkdir(parents=True)
    (tmp_path / "working").mkdir()

    def options_for(*options):
        kernel(*OTHER, *options)
        job = Job.model_validate(runpy.run_path(str(SCRIPT))["JOB"])
        with monkeypatch.context() as in_kernel:
            in_kernel.chdir("working")
            words = command_for(job, tmp_path)
        values = {}
        for option, value in zip(words[1::2], words[2::2], strict=True):
            values.setdefault(option, []).append(value)
        return values

    return options_for


def settings_of(options):
    return Request.build(paths={}, short_forms={}, assignments=options["--set"]).settings()


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


# What is written


@pytest.mark.parametrize("gpu", [True, False])
def test_the_metadata_keeps_the_internet_off(gpu, kernel):
    result = kernel("--config", "competition", "--gpu" if gpu else "--cpu", "--json").json
    metadata = json.loads(METADATA.read_text())
    assert metadata["enable_internet"] is False
    assert metadata["enable_gpu"] is gpu
    assert ("machine_shape" in metadata) is gpu
    assert metadata["competition_sources"] == [SLUG]
    assert metadata["id"] == f"someone/{metadata['title']}" == result["id"] == "someone/qiqc-competition"
    assert result["guard_minutes"] == (110 if gpu else 340)
    assert result["bytes"] == SCRIPT.stat().st_size < 600_000


def test_the_metadata_names_the_competition_and_the_attachments(kernel):
    competition = "jigsaw-unintended-bias-in-toxicity-classification"
    kernel("--competition", competition, "--attach-dataset", "lab/words", "--attach-model", MODEL, *SMOKE)
    metadata = json.loads(METADATA.read_text())
    assert metadata["competition_sources"] == [competition]
    assert metadata["dataset_sources"] == ["lab/words"]
    assert metadata["model_sources"] == [MODEL]
    assert metadata["title"] == "qiqc-jigsaw-unintended-bias-in-toxicity-clas-smoke"


def test_a_script_that_kaggle_would_refuse_is_not_written(kernel, monkeypatch):
    monkeypatch.setattr(script, "MAX_BYTES", 1000)
    assert "Kaggle takes fewer than 1,000" in kernel(status=2).err
    assert not SCRIPT.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--config", "distilled"), "outside the competition's rules"),
        (("--model", "encoder"), "outside the competition's rules"),
        (("--set", "encoder.checkpoint=lab/tiny"), "outside the competition's rules"),
        (("--vectors", "hf:any"), "outside the competition's rules"),
        (("--vectors", "mine.vec"), "outside the competition's rules"),
        (("--competition", SLUG.upper(), "--attach-dataset", "lab/words"), "outside the competition's rules"),
        ((*OTHER, "--model", "encoder"), "add --attach-dataset"),
        ((*OTHER, "--config", "distilled"), "add --attach-dataset"),
        ((*OTHER, "--set", "encoder.checkpoint=lab/tiny"), "add --attach-dataset"),
        ((*OTHER, "--vectors", "glove"), "add --attach-dataset"),
        ((*OTHER, "--attach-dataset", "words"), "write OWNER/SLUG"),
        ((*OTHER, "--attach-model", "lab/tiny/transformers/default"), "VARIATION/VERSION"),
        ((*OTHER, "--train", "/home/me/train.csv"), "this machine's files"),
        ((*OTHER, "--attach-dataset", "lab/words", "--vectors", "../mine.vec"), "this machine's files"),
        (("--competition", "competitions/pets"), "only the SLUG"),
        (("--slug", "My Kernel"), "lower-case letters"),
    ],
)
def test_what_would_fail_on_kaggle_is_refused_here(options, message, kernel):
    assert message in kernel(*options, status=2).err
    assert not Path("kernel").exists()


# What is never overwritten


@pytest.mark.parametrize("path", [SCRIPT, METADATA])
@pytest.mark.parametrize("generated_first", [False, True])
def test_a_file_that_the_user_wrote_or_edited_is_kept(path, generated_first, kernel):
    if generated_first:
        kernel()
        path.write_text(path.read_text().replace(SLUG, "mine"))
    else:
        touch(path).write_text('{"id": "me/mine"}')
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    assert f"{path} was not written by qiqc" in kernel("--gpu", status=2).err
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_the_config_file_is_kept(kernel):
    touch(METADATA).write_text("[train]\nepochs = 1\n")
    assert "one of the inputs" in kernel("--config", METADATA, status=2).err
    assert METADATA.read_text() == "[train]\nepochs = 1\n"


def test_a_kernel_that_qiqc_wrote_is_replaced(kernel):
    touch(SCRIPT).write_text('"""A Kaggle kernel that qiqc 0.1.0 generated."""\nSOURCES = {\n}\n')
    METADATA.write_text(json.dumps({"id": "a/older", "title": "older", "enable_gpu": True, "competition_sources": []}))
    kernel()
    kernel(*OTHER)
    assert json.loads(METADATA.read_text())["competition_sources"] == ["pets"]


# What the kernel asks for


def test_every_option_reaches_the_kernel_through_an_ascii_script(command):
    options = command(
        *("--text-column", "제목 🐈", "--text-column", 'say "$hi\\"', "--positive-label", "auto", "--no-header"),
        *("--separator", "\t", "--metric", "f1", "--min-precision", "0.9", "--config", "competition"),
    )
    assert SCRIPT.read_bytes().isascii()
    settings = settings_of(options)
    assert settings.data.text_column == ("제목 🐈", 'say "$hi\\"')
    assert settings.data.positive_label == "auto"
    assert settings.data.header is False
    assert settings.train.offline
    assert settings.data.separator == "\t"
    assert settings.threshold.objective == "f1"
    assert settings.threshold.min_precision == 0.9
    assert settings.vectors.prefer == {"glove": 0.7, "paragram": 0.3}


@pytest.mark.parametrize(
    ("options", "minutes", "seeds"), [((), 110, 1), (("--model", "rcnn"), 110, 3), (("--time-budget", "8h"), 480, None)]
)
def test_a_kernel_fills_its_time_with_seeds_of_named_models(options, minutes, seeds, command):
    training = settings_of(command(*options)).train
    assert (training.time_budget, training.seeds) == (60 * minutes, seeds)


@pytest.mark.parametrize(
    ("attachment", "folder"),
    [
        (("--attach-model", MODEL), "models/lab/tiny/transformers/default/1"),
        (("--attach-model", MODEL), "tiny/transformers/default/1/inner"),
        (("--attach-dataset", "lab/tiny"), "datasets/lab/tiny/inner"),
        (("--attach-dataset", "lab/tiny"), "tiny"),
    ],
)
def test_the_default_recipe_is_given_the_attached_checkpoint(attachment, folder, command, tmp_path):
    checkpoint = tmp_path / "input" / folder
    write_checkpoint(checkpoint)
    touch(checkpoint / "1_Pooling/config.json")
    assert settings_of(command(*attachment)).kinds["encoder"].checkpoint == str(checkpoint)


def test_the_default_recipe_does_without_a_checkpoint(command, tmp_path):
    touch(tmp_path / "input/words/config.json")
    assert not any(value.startswith("encoder.") for value in command("--attach-dataset", "lab/words")["--set"])


def test_one_of_several_checkpoints_is_chosen_by_name(command, tmp_path):
    for name in ("small", "Large"):
        write_checkpoint(tmp_path / "input/both" / name)
    recipe = ("--attach-dataset", "lab/both", "--model", "encoder")
    options = command(*recipe, "--set", "encoder.checkpoint=lab/large", "--vectors", "hf:small")
    assert settings_of(options).kinds["encoder"].checkpoint == str(tmp_path / "input/both/Large")
    assert options["--vectors"] == [f"hf:{tmp_path}/input/both/small"]
    with pytest.raises(QiqcError, match=r"Choose with --set encoder\.checkpoint=NAME"):
        command(*recipe)


@pytest.mark.parametrize("option", ["--train", "--extra-train", "--valid", "--unlabelled"])
def test_a_table_is_found_by_its_name(option, command, tmp_path):
    table = touch(tmp_path / "input/competitions/pets/more/rows.csv")
    assert command(option, "rows.csv")[option] == [str(table)]


def test_every_extra_table_is_kept(command, tmp_path):
    tables = [str(touch(tmp_path / "input/competitions/pets" / name)) for name in ("a.csv", "b.csv")]
    assert command("--extra-train", "a.csv", "--extra-train", "b.csv")["--extra-train"] == tables


def test_vector_files_are_found_in_an_attachment(command, tmp_path):
    glove = touch(tmp_path / "input/words/english/glove.840B.300d.txt")
    archive = touch(tmp_path / "input/words/more.zip")
    options = command("--attach-dataset", "lab/words", "--vectors", "glove", "--vectors", "more.zip:de.vec")
    assert options["--vectors"] == [str(glove), f"{archive}:de.vec"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--attach-model", MODEL), "is not mounted"),
        (("--model", "encoder"), "holds config.json, tokenizer.json, model.safetensors"),
        (("--vectors", "fr.vec"), "no such file"),
        (("--vectors", "de.vec"), "could be any of"),
    ],
)
def test_what_the_mounts_lack_is_named(options, message, command, tmp_path):
    for name in ("config.json", "pytorch_model.bin", "a/de.vec", "b/de.vec"):
        touch(tmp_path / "input/words" / name)
    with pytest.raises(QiqcError, match=message):
        command("--attach-dataset", "lab/words", *options)


# The script itself


@pytest.mark.parametrize(
    ("mount", "options", "trained"),
    [
        ("input/competitions/pets", [*ATTACHED, *SMOKE, "--model", "encoder"], "encoder"),
        pytest.param("input", [*SMOKE, "--model", "rcnn", "--model", "dcnn"], "dcnn", marks=slow),
        pytest.param(f"input/{SLUG}", ["--config", "competition", "--folds", "2", "--epochs", "1"], "rcnn", marks=slow),
        pytest.param("input/pets", [*ATTACHED, *SMOKE, "--set", "train.teacher=encoder"], "encoder", marks=slow),
        pytest.param("input/pets", [*ATTACHED, "--config", "compact", "--epochs", "1"], "compact", marks=slow),
        # With no model named, the default uses an attached encoder, and otherwise none.
        pytest.param(f"input/competitions/{SLUG}", ["--folds", "1"], "rcnn", marks=slow),
        pytest.param("input/pets", [*ATTACHED, "--folds", "2"], "encoder", marks=slow),
    ],
)
def test_the_script_runs_alone_and_leaves_only_the_submission(mount, options, trained, kernel, data, tmp_path):
    kernel(*options)
    shutil.copytree(data, tmp_path / mount, ignore=shutil.ignore_patterns("embeddings*") if "pets" in mount else None)
    write_checkpoint(tmp_path / "input/models" / MODEL.lower())
    done = run_script(tmp_path)
    assert done.returncode == 0, done.stderr.decode()
    assert re.search(rf"^(train|teach)\w* {trained}\b", done.stderr.decode(), re.MULTILINE), done.stderr.decode()
    assert os.listdir("working") == ["submission.csv"]
    assert len(read_csv("working/submission.csv")) == 120
    assert b"\r" not in done.stderr and b"\x1b" not in done.stderr


def test_tables_with_other_names_still_fill_the_sample(kernel, tmp_path):
    folder = tmp_path / "input/pets"
    folder.mkdir(parents=True)
    sounds = {"cat": "purrs", "dog": "barks", "hen": "clucks"}
    animals = list(sounds) * 30
    known = [(i, f"number {i} {sounds[animal]} all day", animal) for i, animal in enumerate(animals)]
    write_csv(folder / "known.csv", ["id", "story", "animal"], known)
    write_csv(folder / "to_score.csv", ["id", "story"], [(100, "it purrs all day"), (101, "it clucks all day")])
    write_csv(folder / "test.csv", ["id", "story"], [(999, "an earlier stage's table")])
    write_csv(folder / "sample_submission.csv", ["id", *sounds], [(101, 0.3, 0.3, 0.3), (100, 0.3, 0.3, 0.3)])
    kernel(*OTHER, "--train", "known.csv", "--test", "to_score.csv", "--model", "linear", "--metric", "log-loss")
    done = run_script(tmp_path)
    assert done.returncode == 0, done.stderr.decode()
    rows = read_csv("working/submission.csv")
    likeliest = [(row["id"], max(sounds, key=lambda animal: float(row[animal]))) for row in rows]
    assert likeliest == [("101", "hen"), ("100", "cat")]


def test_the_script_fails_with_a_message_and_with_downloads_off(kernel, tmp_path, monkeypatch, capsys):
    kernel(*OTHER)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(sys, "path", sys.path.copy())
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(SCRIPT), run_name="__main__")
    assert "Error: pets is not mounted" in capsys.readouterr().err
    assert os.environ["HF_HUB_OFFLINE"] == "1"


# Pushing

PUSHED = "Kernel version 7 successfully pushed."
CLIENT = """#!/bin/sh
case $2 in
push) cat pushed;;
status)
    state=$(head -n 1 states); tail -n +2 states > rest; mv rest states
    case $state in
    offline) exit 1;;
    garbled) echo '<html>502</html>';;
    *) echo "x has status \\"KernelWorkerStatus.$state\\"";;
    esac;;
output) echo predictions > "$5/submission.csv";;
submit) echo "$@" > submitted; [ "$4" != -f ] || cat "$5" >> submitted;;
esac
"""


def push(option, states, pushed=PUSHED):
    """Run the script with a mock client, which answers each poll with the next of `states`."""
    touch(METADATA).write_text(json.dumps({"id": "someone/mine", "competition_sources": ["pets"]}))
    Path("pushed").write_text(pushed)
    Path("states").write_text("".join(f"{state}\n" for state in states))
    Path("kaggle").write_text(CLIENT)
    Path("kaggle").chmod(0o755)
    environment = os.environ | {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    arguments = [sys.executable, PUSH_KERNEL, "kernel", option, "--poll-seconds", "0"]
    return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=60)


@pytest.mark.usefixtures("qiqc")
class TestPushing:
    def test_failed_polls_are_tried_again(self):
        outage = ["offline"] * 8
        assert push("--submit", ["QUEUED", *outage, "RUNNING", *outage, "garbled", "COMPLETE"]).returncode == 0
        assert "submit pets -k someone/mine -v 7 -f submission.csv" in Path("submitted").read_text()

    def test_a_file_is_submitted_where_kernels_are_not(self):
        assert push("--submit-file", ["COMPLETE"]).returncode == 0
        submitted = Path("submitted").read_text()
        assert submitted.startswith("competitions submit pets -f ")
        assert submitted.endswith("predictions\n")

    @pytest.mark.parametrize(
        ("pushed", "states", "message"),
        [
            ("Kernel push error: Maximum batch GPU session count reached.", ["COMPLETE"], "did not take"),
            (f"The following are not valid dataset sources\n{PUSHED}", ["COMPLETE"], "did not take"),
            (PUSHED, ["RUNNING", "ERROR"], "did not complete"),
            (PUSHED, [*["offline"] * 11, "COMPLETE"], "may still be running"),
        ],
    )
    def test_nothing_is_submitted_after_a_failure(self, pushed, states, message):
        done = push("--submit", states, pushed)
        assert done.returncode == 1
        assert message in done.stderr
        assert not Path("submitted").exists()
