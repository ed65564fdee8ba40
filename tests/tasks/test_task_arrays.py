"""What a task hands to training, and what it writes."""

import numpy as np
import pyarrow as pa
import pytest
from simulated import classes_task, labels_task, numbers_task

from qiqc.core.errors import QiqcError
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.rule import Rule


@pytest.mark.parametrize(
    ("task", "names", "prediction"),
    [
        (task_of_classes(["ok", "spam"]), ["prediction", "probability"], "spam"),
        (classes_task(3), ["prediction", "probability_0", "probability_1", "probability_2"], "2"),
        (labels_task(2), ["prediction", "probability_label 0", "probability_label 1"], ["label 1"]),
        (numbers_task(), ["prediction"], 1.0),
        (numbers_task(2), ["prediction_column 0", "prediction_column 1"], 1.0),
    ],
)
def test_the_columns_of_a_prediction(task, names, prediction):
    estimates = task.link(np.array([[-1.0, 1, 2][: task.outputs]]))
    predicted = task.decide(Rule(), estimates)
    table = pa.table(task.prediction_columns(predicted, estimates))
    assert table.column_names == names
    assert table[0].to_pylist() == [prediction]
    assert list(task.prediction_columns(task.decide(Rule(), estimates[:0]), estimates[:0])) == names


def test_whole_numbers_come_back_as_numbers_unless_that_respells_them():
    assert task_of_classes(["-1", "1"]).python_values(np.array([0])).tolist() == [-1]
    assert task_of_classes(["007", "1"]).python_values(np.array([0])).tolist() == ["007"]


def test_numbers_are_learnt_in_standard_deviations():
    task = numbers_task()
    targets = np.array([[1], [7]], np.float32)
    assert task.training_targets(targets).tolist() == [[-1], [2]]
    assert task.link(task.soft_targets(task.training_targets(targets), temperature=2)).tolist() == [[1], [7]]


def test_extra_rows_are_weighted_halfway_back_to_the_natural_mix():
    natural = np.repeat(np.int16([0, 1]), [9000, 1000])
    mixed = np.repeat(np.int16([0, 1]), [9000, 9000])
    weights = classes_task(2).mix_weights(natural, mixed)
    assert weights[0] / weights[-1] == pytest.approx(3, rel=0.01)


def test_several_labels_start_from_their_base_rates_and_are_stratified_by_the_rarest():
    task = labels_task(2)
    targets = np.repeat(np.int8([[1, 0], [1, 1], [0, 0]]), [400, 100, 500], axis=0)
    assert task.link(task.prior_logits(task.training_targets(targets))) == pytest.approx([0.5, 0.1], abs=0.001)
    assert np.bincount(task.strata(targets)).tolist() == [400, 100, 500]


def test_explain_follows_the_prediction_unless_a_label_is_named():
    task = task_of_classes(["a", "b", "c"])
    logits = np.log([[0.5, 0.3, 0.2]])
    estimates = task.link(logits)[0]
    assert task.explained_output(None, np.int16(2), estimates) == 2
    assert task.explained_output("B ", np.int16(2), estimates) == 1
    assert task.evidence(logits, 2) == pytest.approx(np.log(0.2 / 0.8))
    with pytest.raises(QiqcError, match="labels: a, b, c"):
        task.explained_output("d", np.int16(2), estimates)
