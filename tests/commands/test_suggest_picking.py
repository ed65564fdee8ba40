"""Which rows `suggest` takes, given estimates and texts."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiqc.commands.suggest import picking
from qiqc.commands.suggest.picking import pick
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.regression import Numbers

TWO = task_of_classes(["no", "yes"])
THREE = task_of_classes(["a", "b", "c"])
LABELS = SeveralLabels(labels=["a", "b", "c"])
NUMBER = Numbers(labels=["y"], means=[0], deviations=[1])


def picked(task, estimates, count, texts=None, examples=None):
    texts = texts or ["".join("abcdefghij"[int(digit)] for digit in str(row)) for row in range(len(estimates))]
    return pick(task, np.array(estimates), pa.chunked_array([texts]), np.array(examples or [9] * task.outputs), count)


def of_two(positive):
    return np.column_stack([1 - np.array(positive), positive])


@given(st.sampled_from([TWO, THREE, LABELS, NUMBER]), st.lists(st.text(max_size=5), min_size=1), st.integers(1, 12))
def test_it_takes_as_many_distinct_rows_as_it_can(task, texts, count):
    estimates = task.link(np.random.default_rng(count).normal(0, 30, (len(texts), task.outputs)))
    rows = picked(task, estimates, count, texts)
    assert len(rows) == len(set(rows) & set(range(len(texts)))) == min(count, len(texts))


@pytest.mark.parametrize("batch", [7, picking.BATCH_ROWS])
def test_of_unrelated_texts_it_takes_those_nearest_to_even_odds_first(monkeypatch, batch):
    monkeypatch.setattr(picking, "BATCH_ROWS", batch)
    positive = np.random.default_rng(0).random(300)
    assert picked(TWO, of_two(positive), 20).tolist() == np.argsort(abs(positive - 0.5))[:20].tolist()


def test_near_copies_give_way_to_other_texts():
    copies = [f"where is the card that I ordered from you last week {end}" for end in ("on order 17", "on order 3", "")]
    rows = picked(TWO, of_two([0.5, 0.5, 0.5, 0.45, 0.45]), 3, [*copies, "close my account", "a fee was wrong"])
    assert set(rows) == {0, 3, 4}


@pytest.mark.parametrize("task", [THREE, LABELS])
def test_a_rare_label_gets_turns_although_other_rows_are_less_sure(task):
    estimates = [[0.5, 0.5, 0]] * 500 + [[0.8, 0, 0.2]] * 20
    assert (picked(task, estimates, 20, examples=[100, 100, 2]) >= 500).sum() >= 4
    assert (picked(task, estimates, 20, examples=[2, 100, 100]) >= 500).sum() == 0


def test_numbers_are_taken_from_all_over_their_range():
    numbers = np.arange(1000.0)[:, None]
    assert np.bincount(picked(NUMBER, numbers, 30) // 100).tolist() == [3] * 10
