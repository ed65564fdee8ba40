"""Which columns and files of a competition's folder are read, where their names do not say."""

import json

import pandas as pd
import pytest
from prepared_folders import WORDS, cycle, prepared, random_estimates, read_columns, sentences, write_columns

from qiqc.stages.submit import submit
from qiqc.tasks.rule import Rule

ROWS = 60
TEST_ROWS = 12
ALL_ROWS = ROWS + TEST_ROWS
PHRASES = [f"{first} {second}" for first in WORDS for second in WORDS][:ALL_ROWS]


def tables(given, targets, placeholders):
    """The `given` columns are shared out between the training and the test table."""
    given = {"id": range(ALL_ROWS)} | given
    return {
        "train": {name: cells[:ROWS] for name, cells in given.items()}
        | {name: cycle(cells, ROWS) for name, cells in targets.items()},
        "test": {name: cells[ROWS:] for name, cells in given.items()},
        "sample_submission": {"id": given["id"][ROWS:]}
        | {name: [cell] * TEST_ROWS for name, cell in placeholders.items()},
    }


def first_text(dataset):
    return dataset.column("text", dataset.rows("train")[:1])[0]


@pytest.mark.parametrize(
    ("given", "texts"),
    [
        (
            {"anchor": cycle(PHRASES[:9], ALL_ROWS), "target": PHRASES, "context": cycle(["A47", "B01"], ALL_ROWS)},
            ["anchor", "target"],
        ),
        ({"item": sentences(ALL_ROWS), "search_term": cycle(PHRASES[:20], ALL_ROWS)}, ["item", "search_term"]),
        ({"name": sentences(ALL_ROWS, 200), "user_name": PHRASES, "body": sentences(ALL_ROWS)}, ["name", "body"]),
    ],
)
def test_phrases_that_the_test_table_gives_are_read(given, texts, tmp_path):
    summary, _ = prepared(tmp_path, **tables(given, {"score": [0, 0.25, 0.5, 1]}, {"score": 0}))
    assert summary.columns["train"] == {"text": texts, "label": "score", "id": "id"}


def test_phrases_beside_the_labels_of_a_test_table_could_give_them_away_and_are_not_read(tmp_path):
    given = {"text": sentences(ALL_ROWS), "subject": cycle(PHRASES[:4], ALL_ROWS), "label": cycle("ab", ALL_ROWS)}
    summary, _ = prepared(tmp_path, **tables(given, {}, {"label": "a"}))
    assert summary.columns["train"]["text"] == "text"


def test_words_that_are_left_out_are_named(tmp_path):
    summary, _ = prepared(tmp_path, train={"text": sentences(ROWS), "author": PHRASES[:ROWS], "y": cycle("ab", ROWS)})
    assert "the words in column 'author' are not read" in " ".join(summary.notices)


def test_json_lists_of_turns_with_one_hot_targets(tmp_path):
    turns = [json.dumps([text, None, 'and "then"?']) for text in sentences(ALL_ROWS)]
    targets = {"maker": ["x", "y"], "a_wins": [1, 0, 0], "b_wins": [0, 1, 0], "tie": [0, 0, 1]}
    folder = tables({"prompt": turns, "reply": turns[::-1]}, targets, dict.fromkeys(["a_wins", "b_wins", "tie"], 0.33))
    summary, dataset = prepared(tmp_path, **folder)
    assert summary.columns["train"]["text"] == ["prompt", "reply"]
    assert first_text(dataset).startswith(sentences(1)[0] + '\nand "then"?')
    submit(dataset, random_estimates(dataset), Rule(), None, "submission", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", index_col="id").sum(axis=1).tolist() == pytest.approx([1] * TEST_ROWS)


def test_json_files_whose_only_text_is_a_list(tmp_path):
    folder = tables({"parts": [text.split() for text in sentences(ALL_ROWS)]}, {"style": "abc"}, {"style": "a"})
    for name in "train", "test":
        pd.DataFrame(folder.pop(name)).to_json(tmp_path / f"{name}.json", orient="records")
    _, dataset = prepared(tmp_path, **folder)
    assert first_text(dataset).split() == sentences(1)[0].split()


def test_one_text_that_is_a_list_stays_as_typed(tmp_path):
    _, dataset = prepared(tmp_path, train={"text": ['["a", "b"]', *sentences(ROWS - 1)], "y": cycle("ab", ROWS)})
    assert first_text(dataset) == '["a", "b"]'


def test_the_samples_placeholder_picks_the_target(tmp_path):
    targets = {"median": [1, 2, 3, 4], "variance": [0, 0.47, 0.8]}
    summary, _ = prepared(tmp_path, **tables({"text": sentences(ALL_ROWS)}, targets, {"prediction": 3}))
    assert summary.columns["train"]["label"] == "median"


def test_of_two_pairs_of_tables_the_one_with_the_samples_ids_is_read(tmp_path):
    folder = tables({"text": sentences(ALL_ROWS)}, {"y": "ab"}, {"y": "a"})
    for name in "train", "test":
        write_columns(tmp_path / f"summaries_{name}.csv", folder.pop(name))
        write_columns(tmp_path / f"prompts_{name}.csv", {"prompt_id": [1, 2], "text": sentences(2)})
    assert prepared(tmp_path, **folder)[0].rows == {"train": ROWS, "test": TEST_ROWS}


@pytest.mark.parametrize(("texts", "step"), [(cycle(sentences(10, 99), TEST_ROWS), 1), (sentences(TEST_ROWS, 99), -1)])
def test_a_sample_that_has_the_texts_in_place_of_ids(texts, step, tmp_path):
    _, dataset = prepared(
        tmp_path,
        train={"Rude": cycle([0, 1], ROWS), "Comment": sentences(ROWS)},
        test={"Comment": texts},
        sample_submission={"Rude": [0] * TEST_ROWS, "Comment": texts[::step]},
    )
    estimates = random_estimates(dataset)
    submit(dataset, estimates, Rule(), None, "submission", tmp_path / "out.csv")
    expected = {"Rude": [str(best) for best in estimates.argmax(axis=1)[::step]], "Comment": texts[::step]}
    assert read_columns(tmp_path / "out.csv") == expected


def test_a_rule_that_abstains_still_fills_every_row(tmp_path):
    _, dataset = prepared(tmp_path, **tables({"text": sentences(ALL_ROWS)}, {"y": "abc"}, {"y": "a"}))
    estimates = random_estimates(dataset)
    summary = submit(dataset, estimates, Rule(min_confidence=0.99), None, "submission", tmp_path / "out.csv")
    assert read_columns(tmp_path / "out.csv")["y"] == ["abc"[best] for best in estimates.argmax(axis=1)]
    assert "best guess" in summary.notices[-1]
