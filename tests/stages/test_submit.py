"""Folders shaped like those of well-known competitions, with made-up rows, from `prepare` to the submission."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from prepared_folders import cycle, prepared, random_estimates, read_columns, sentences, write_columns

from qiqc.core.errors import QiqcError
from qiqc.stages import submit as submit_stage
from qiqc.stages.submit import submit
from qiqc.tasks.rule import Rule

ROWS = 60
TEXTS = sentences(ROWS)
TEST_TEXTS = sentences(12, 100)
IDS = [f"t{row:02}" for row in range(12)]
FLAGS = {"rude": cycle([0, 1, 1], ROWS), "loud": cycle([0, 0, 1, 1], ROWS), "long": cycle([0, 0, 0, 0, 1], ROWS)}
SHARES = np.random.default_rng(0).random(ROWS).round(3).tolist()


def submitted(folder, dataset, metric=None, name="out.csv"):
    """The written columns, and the estimates behind them in the test table's order."""
    estimates = random_estimates(dataset)
    submit(dataset, estimates, Rule(), metric, "submission", folder / name)
    return read_columns(folder / name) if name.endswith(".csv") else None, estimates


def competition(folder, targets, placeholders, metric=None, data=None):
    """The usual folder. The sample lists the rows backwards, and what is returned is turned round again."""
    sample = {"id": IDS[::-1]} | {name: cycle(cells, 12) for name, cells in placeholders.items()}
    train = {"id": range(ROWS), "text": TEXTS} | {name: cycle(cells, ROWS) for name, cells in targets.items()}
    test = {"id": IDS, "text": TEST_TEXTS}
    summary, dataset = prepared(folder, metric, data=data, train=train, test=test, sample_submission=sample)
    written, estimates = submitted(folder, dataset, metric)
    assert list(written) == list(sample)
    assert written.pop("id") == sample["id"]
    return summary, {name: cells[::-1] for name, cells in written.items()}, estimates


def assert_numbers(cells, expected):
    assert list(map(float, cells)) == pytest.approx(expected.tolist(), abs=1e-6)


@pytest.mark.parametrize(
    ("labels", "placeholders", "spelling"),
    [
        (["no", "no", "yes"], [0], ["0", "1"]),
        (["no", "no", "yes"], ["no"], ["no", "yes"]),
        ([0, 0, 1], ["False"], ["False", "True"]),
        ([-1, -1, 1], [-1], ["-1", "1"]),
        ([1, 1, 2], [0], ["1", "2"]),
        (["ham", "ham", "spam"], [0], ["0", "1"]),
        (["ham", "ham", "spam"], ["HAM"], ["HAM", "SPAM"]),
        (["a", "b", "c"], [""], ["a", "b", "c"]),
        (["=a", "b", "c"], ["b"], ["=a", "b", "c"]),
        ([1, 2, 3, 4], [0], ["1", "2", "3", "4"]),
    ],
)
def test_classes_are_spelt_as_the_sample_spells_them(labels, placeholders, spelling, tmp_path):
    _, written, estimates = competition(tmp_path, {"verdict": labels}, {"Predicted": placeholders})
    assert written["Predicted"] == [spelling[best] for best in estimates.argmax(axis=1)]


@pytest.mark.parametrize(
    ("placeholder", "metric", "wants_probability"),
    [
        (0, None, False),
        (0, "f1", False),
        (0, "auc", True),
        (0, "log-loss", True),
        (0.5, None, True),
        ("0.0", None, True),
        ("0.0", "accuracy", False),
    ],
)
def test_the_sample_and_the_metric_choose_between_classes_and_a_probability(
    placeholder, metric, wants_probability, tmp_path
):
    _, written, estimates = competition(tmp_path, {"target": [0, 0, 1]}, {"prediction": [placeholder]}, metric)
    assert_numbers(written["prediction"], estimates[:, 1] if wants_probability else estimates.argmax(axis=1))


def test_the_probability_is_of_the_class_that_the_sample_means(tmp_path):
    _, written, estimates = competition(tmp_path, {"y": [0, 1]}, {"y": [0.5]}, data={"positive_label": "0"})
    assert_numbers(written["y"], estimates[:, 0])
    summary, written, estimates = competition(tmp_path, {"kind": ["ham", "ham", "spam"]}, {"ham": [0.5]})
    assert_numbers(written["ham"], estimates[:, summary.classes.index("ham")])


@pytest.mark.parametrize("pattern", ["{}", "prob_{}", "Class_{}_score"])
@pytest.mark.parametrize("classes", [["kind1", "kind2", "kind3"], ["0", "1", "2"]])
def test_a_column_for_each_class(pattern, classes, tmp_path):
    targets = {"topic_notes": ["x", "y"], "author": classes}
    _, written, estimates = competition(tmp_path, targets, {pattern.format(name): [0] for name in classes[::-1]})
    for output, name in enumerate(classes):
        assert_numbers(written[pattern.format(name)], estimates[:, output])


@pytest.mark.parametrize(("placeholder", "metric"), [(0.5, None), (0, "auc"), (0, None)])
def test_a_column_for_each_label(placeholder, metric, tmp_path):
    sample = {name: [placeholder] for name in reversed(FLAGS)}
    summary, written, estimates = competition(tmp_path, FLAGS | {"checked": [0, 1]}, sample, metric)
    assert summary.classes == list(FLAGS)
    for output, name in enumerate(FLAGS):
        assert_numbers(
            written[name], estimates[:, output] if placeholder or metric else 1 * (estimates[:, output] >= 0.5)
        )


@pytest.mark.parametrize(
    ("targets", "placeholder", "join"),
    [
        ({"tags": ["a", "b", "c", "a b", "b c", "a c", "a b c"]}, "a", " ".join),
        ({"tags": ["a", "b", "c", "a,b"]}, "a", ",".join),
        ({"tags": ["a", "b", "c", "a,b"]}, "a c", " ".join),
        ({"tags": ['["a"]', '["b", "c"]']}, '["a"]', json.dumps),
        (dict(zip("abc", FLAGS.values(), strict=True)), "a|b", "|".join),
    ],
)
def test_labels_joined_in_one_cell(targets, placeholder, join, tmp_path):
    _, written, estimates = competition(tmp_path, targets, {"tags": [placeholder]})
    assert written["tags"] == [join(np.array(list("abc"))[row >= 0.5].tolist()) for row in estimates]


@pytest.mark.parametrize(("placeholder", "metric"), [("0.0", None), (0, "rmse")])
def test_whole_numbers_are_numbers_if_the_sample_or_the_metric_says_so(placeholder, metric, tmp_path):
    targets = {"score": [-1, 2, 3, 4], "standard_error": SHARES}
    summary, written, estimates = competition(tmp_path, targets, {"score": [placeholder]}, metric)
    assert_numbers(written["score"], estimates[:, 0])
    assert "'standard_error'" in " ".join(summary.notices)


def test_several_numbers_stay_within_their_natural_bounds(tmp_path):
    targets = {"clear": SHARES, "helpful": SHARES[::-1]}
    _, written, estimates = competition(tmp_path, targets, {"helpful": [0.1], "clear": [0.1]})
    assert estimates.min() < 0
    assert_numbers(written["clear"], estimates[:, 0].clip(0, 1))
    assert_numbers(written["helpful"], estimates[:, 1].clip(0, 1))


def test_a_share_of_raters_among_many_extra_columns_is_yes_or_no_for_auc(tmp_path):
    targets = {"severe": SHARES[::-1], "target": SHARES, "rating": ["approved", "rejected"]} | FLAGS
    summary, written, estimates = competition(tmp_path, targets, {"prediction": ["0.0"]}, "auc")
    assert summary.class_rows == [sum(share < 0.5 for share in SHARES), sum(share >= 0.5 for share in SHARES)]
    assert_numbers(written["prediction"], estimates[:, 1])


def test_pairs_whose_test_table_has_ids_of_another_name(tmp_path):
    train = {"id": range(ROWS), "qid1": range(ROWS), "qid2": range(99, 99 + ROWS)}
    train |= {"question1": TEXTS, "question2": sentences(ROWS, 500), "is_duplicate": cycle([0, 1], ROWS)}
    test = {"row": IDS, "question1": TEST_TEXTS, "question2": sentences(12, 700)}
    sample = {"test_id": IDS[::-1], "is_duplicate": [1] * 12}
    summary, dataset = prepared(tmp_path, train=train, test=test, sample_submission=sample)
    assert summary.columns["train"]["text"] == ["question1", "question2"]
    written, estimates = submitted(tmp_path, dataset, "log-loss")
    assert written["test_id"] == IDS[::-1]
    assert_numbers(written["is_duplicate"], estimates[::-1, 1])


def test_a_text_that_the_test_table_lacks_is_not_read_and_a_blank_column_is_a_target(tmp_path):
    train = {"text": TEXTS, "summary": sentences(ROWS, 300), "category": cycle("xyz", ROWS), "mood": cycle("ab", ROWS)}
    test = {"text": TEST_TEXTS, "category": cycle("xyz", 12), "mood": [""] * 12}
    summary, _ = prepared(tmp_path, train=train, test=test)
    assert summary.columns["train"] == {"text": "text", "label": "mood"}


def test_a_test_table_with_labels_or_another_name_for_its_text(tmp_path):
    train = {"comment": TEXTS, "source": cycle("xyz", ROWS), "label": cycle("ab", ROWS)}
    summary, _ = prepared(tmp_path, train=train, test={"content": TEST_TEXTS, "label": cycle("ab", 12)})
    assert summary.columns == {"train": {"text": "comment", "label": "label"}, "test": {"text": "content"}}


@pytest.mark.parametrize(
    ("sample", "order"),
    [
        ({"Id": range(11, -1, -1), "y": [0] * 12}, slice(None, None, -1)),
        ({"Id": IDS, "y": [0] * 12}, slice(None)),
        ({"": range(12), "y": [0] * 12}, slice(None)),
        ({"y": [0] * 12}, slice(None)),
        ({"Id": IDS, "text": TEST_TEXTS, "y": [0] * 12}, slice(None)),
    ],
)
def test_a_test_table_without_ids_is_matched_by_position(sample, order, tmp_path):
    train = {"text": TEXTS, "y": cycle([0, 1], ROWS)}
    _, dataset = prepared(tmp_path, train=train, test={"text": TEST_TEXTS}, sample_submission=sample)
    written, estimates = submitted(tmp_path, dataset)
    expected = sample | {"y": estimates.argmax(axis=1)[order]}
    assert list(written.items()) == [(name, list(map(str, cells))) for name, cells in expected.items()]


def test_odd_ids_in_zipped_tables_come_back_exactly(tmp_path):
    ids = ["+44 20", "=1+1", "@SUM(A1)", "007", "00012e34", "a,b", "NA", "1.10", "-x", "é", "5_8", "0"]
    tables = {
        "labeledTrainData.tsv": {"id": range(ROWS), "sentiment": cycle([0, 1], ROWS), "review": TEXTS},
        "testData.tsv": {"id": ids, "review": TEST_TEXTS},
        "sampleSubmission.csv": {"id": ids, "sentiment": [0] * 12},
    }
    for name, columns in tables.items():
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.write(write_columns(tmp_path / name, columns), name)
        (tmp_path / name).unlink()
    assert submitted(tmp_path, prepared(tmp_path)[1])[0]["id"] == ids


def test_ids_in_quotes_beside_texts_with_escaped_quotes(tmp_path):
    lines = [f'"{name}"\t"{text} \\"so\\" good"\n' for name, text in zip(IDS, TEST_TEXTS, strict=True)]
    (tmp_path / "test.tsv").write_text("id\ttext\n" + "".join(lines))
    sample = {"id": IDS, "y": [0] * 12}
    _, dataset = prepared(tmp_path, train={"text": TEXTS, "y": cycle([0, 1], ROWS)}, sample_submission=sample)
    assert submitted(tmp_path, dataset)[0]["id"] == IDS


@pytest.mark.parametrize("suffix", ["tsv", "jsonl", "parquet", "xlsx"])
def test_a_submission_in_another_format_passes_its_check(suffix, tmp_path):
    ids = [" 007", "=1+1", '"q"', "a\tb", *IDS[4:]]
    tables = {"train": {"text": TEXTS, "y": cycle("ab", ROWS)}, "test": {"id": ids, "text": TEST_TEXTS}}
    _, dataset = prepared(tmp_path, sample_submission={"id": ids, "y": ["a"] * 12}, **tables)
    summary = submit(dataset, random_estimates(dataset), Rule(), None, "submission", tmp_path / f"out.{suffix}")
    assert sum(summary.predicted.values()) == summary.rows == 12


def test_integer_ids_keep_their_type(tmp_path):
    pd.DataFrame({"id": range(5, 17), "text": TEST_TEXTS}).to_parquet(tmp_path / "test.parquet")
    _, dataset = prepared(
        tmp_path, train={"id": [f"r{row}" for row in range(ROWS)], "text": TEXTS, "y": cycle("ab", ROWS)}
    )
    submitted(tmp_path, dataset, name="out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["id"].tolist() == list(range(5, 17))
    assert dataset.column("id", np.array([0])) == ["r0"]


@pytest.mark.parametrize(("id_column", "spelling"), [("qid", ["0", "1"]), ("id", ["no", "yes"])])
def test_without_a_sample_there_is_an_id_and_a_prediction(id_column, spelling, tmp_path):
    train = {"text": TEXTS, "label": cycle(["no", "yes"], ROWS)}
    _, dataset = prepared(tmp_path, train=train, test={id_column: IDS, "text": TEST_TEXTS})
    written, estimates = submitted(tmp_path, dataset)
    assert written == {id_column: IDS, "prediction": [spelling[best] for best in estimates.argmax(axis=1)]}
    submit(dataset, estimates, Rule(), None, "probabilities", tmp_path / "p.csv")
    assert_numbers(read_columns(tmp_path / "p.csv")["probability"], estimates[:, 1])


@pytest.mark.parametrize(
    ("targets", "placeholders", "message"),
    [
        (FLAGS, {"rude": [0.5], "loud": [0.5], "mean": [0.5]}, "line 1: nothing predicts the column 'mean'"),
        ({"y": "abc"}, {name: [0.25] for name in "abcd"}, "line 1: nothing predicts the column 'd'"),
        ({"y": "abc"}, {"y": [0.5]}, "line 2: the column 'y' wants a number"),
        ({"y": "abc"}, {"y": [0, 1, 2]}, "line 2: the column 'y' holds '0', '1', '2'"),
        ({"part": [text[4:-5] for text in TEXTS]}, {"part": [""]}, "line 1: .* asks for free text"),
    ],
)
def test_a_sample_that_cannot_be_filled_is_refused_before_training(targets, placeholders, message, tmp_path):
    with pytest.raises(QiqcError, match=f"sample_submission.csv, {message}"):
        competition(tmp_path, targets, placeholders)


@pytest.mark.parametrize(
    ("ids", "message"),
    [(["z", *IDS[1:]], "sample_submission.csv, line 2: id 'z' is not in"), (IDS[1:], "test.csv, line 2: id 't00'")],
)
def test_ids_that_differ_are_refused(ids, message, tmp_path):
    tables = {"train": {"text": TEXTS, "y": cycle("ab", ROWS)}, "test": {"id": IDS, "text": TEST_TEXTS}}
    with pytest.raises(QiqcError, match=message):
        prepared(tmp_path, sample_submission={"id": ids, "y": ["a"] * len(ids)}, **tables)


def test_the_written_file_is_checked_against_the_sample(tmp_path, monkeypatch):
    def write_without_the_last_row(path, blocks, verbatim):
        write_columns(path, {name: list(cells)[:-1] for name, cells in blocks[0].items()})

    monkeypatch.setattr(submit_stage, "write_table", write_without_the_last_row)
    with pytest.raises(QiqcError, match="its ids differ"):
        competition(tmp_path, {"y": "ab"}, {"y": ["a"]})
