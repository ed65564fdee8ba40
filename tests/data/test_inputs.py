"""Finding a competition's files by their names."""

from pathlib import Path

import pytest

from qiqc.core.errors import QiqcError
from qiqc.data.inputs import Inputs, default_folder


def found_among(folder, names, **named):
    for name in names.split():
        (folder / name).touch()
    return " ".join(path.name for path in Inputs(data=folder, **named).tables().values())


@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        ("train.tsv.zip test.tsv.zip sampleSubmission.csv", ""),
        ("train.csv.zip test.csv.zip sample_submission.csv.zip", "test_labels.csv.zip"),
        ("Train.csv Test.csv SampleSubmission.csv", "submission.csv"),
        ("train.json test.json", "train.py test_model.py"),
        ("labeledTrainData.tsv.zip testData.tsv.zip sampleSubmission.csv", "unlabeledTrainData.tsv.zip"),
        ("train_data.csv test_data.csv", "extra_train.csv ._train.csv"),
        ("train.parquet test.parquet sample_submission.parquet", ""),
        ("train.csv test.csv", "train.csv.zip test.zip test_public_expanded.csv train.parquet"),
        ("train.zip test.zip sample_submission.zip", "embeddings.zip"),
        ("train_essays.csv test_essays.csv", "train_prompts.csv"),
        ("train.csv", "test_labels.csv contest.csv"),
    ],
)
def test_files_are_found_as_kaggle_names_them(wanted, others, tmp_path):
    assert found_among(tmp_path, f"{wanted} {others}") == wanted


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train_a.csv train_b.csv", "train_a.csv and train_b.csv could each be the train table. Name one with --train"),
        ("train.csv test.json test.tsv", "test.json and test.tsv could each be"),
        ("train.tsv.7z", "Unpack it"),
        ("notes.csv", "holds no train.csv"),
    ],
)
def test_a_folder_that_does_not_say_is_an_error(names, message, tmp_path):
    with pytest.raises(QiqcError, match=message):
        found_among(tmp_path, names)


def test_options_settle_an_ambiguity_and_a_named_test_table_has_no_sample(tmp_path):
    names = "train_a.csv train_b.csv test.csv mine.csv sample_submission.csv"
    found = found_among(tmp_path, names, train=tmp_path / "train_b.csv", test=tmp_path / "mine.csv")
    assert found == "train_b.csv mine.csv"


def test_a_folder_of_classes_is_a_training_table_unless_there_is_a_file(tmp_path):
    (tmp_path / "train" / "spam").mkdir(parents=True)
    assert found_among(tmp_path, "") == "train"
    assert found_among(tmp_path, "train.csv") == "train.csv"


def test_a_kernel_finds_the_mount_of_its_competition(tmp_path, monkeypatch):
    mount = tmp_path / "input" / "competitions" / "made-up"
    mount.mkdir(parents=True)
    (mount / "train.tsv.zip").touch()
    (tmp_path / "working").mkdir()
    monkeypatch.chdir(tmp_path / "working")
    assert default_folder(on_kaggle=True, slug="made-up").resolve() == mount
    assert default_folder(on_kaggle=False, slug="made-up") == Path("input")
