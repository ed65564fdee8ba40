"""Training a network: each task, early stopping, resuming, deadlines and failures."""

import dataclasses
import textwrap
import time
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from tiny_networks import CORPUS, DIM, MAX_LEN, NETWORKS, OUTPUTS, VECTORS, WORDS, oracle_logits, random_weights

from qiqc.core.errors import QiqcError
from qiqc.core.settings import Section
from qiqc.data.corpus import Corpus, offsets_of
from qiqc.models.architecture import Architecture
from qiqc.models.nn import body as body_module
from qiqc.models.nn.fit import fit_network
from qiqc.models.nn.schedule import Clock
from qiqc.models.nn.score import Scorer, network_logits, scorer_for
from qiqc.models.nn.trainer import Trainer
from qiqc.models.plan import Plan
from qiqc.models.training import Texts, TrainingData, TrainingJob
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.regression import Numbers

ROWS = 400
TRAINING_ROWS = np.arange(300)
VALID_ROWS = np.arange(300, ROWS)
LENGTHS = np.random.default_rng(4).integers(2, 12, ROWS)
TEXTS = Corpus([], np.random.default_rng(5).integers(2, WORDS, LENGTHS.sum(), np.int32), offsets_of(LENGTHS))
# Every target is a function of the mean of the text's vectors, so that any of the networks can learn it.
SIGNAL = np.add.reduceat(VECTORS[TEXTS.tokens, :OUTPUTS], TEXTS.offsets[:-1]) / LENGTHS[:, None]
NAMES = ["a", "b", "c"]
NUMBERS = (100 + 10 * SIGNAL).astype(np.float32)
TASKS = {
    "classes": (task_of_classes(NAMES), SIGNAL.argmax(axis=1).astype(np.int16)),
    "labels": (SeveralLabels(labels=NAMES), (np.quantile(SIGNAL, [0.5, 0.7, 0.9], axis=0).diagonal() < SIGNAL) * 1),
    "numbers": (Numbers(labels=NAMES, means=NUMBERS.mean(0).tolist(), deviations=NUMBERS.std(0).tolist()), NUMBERS),
}
PLAN = Plan(epochs=2, batch_size=32, learning_rate=0.01, dropout=0.1, precision="float32")
NOISY_PLAN = PLAN.replace(vector_dropout=0.1, word_dropout=0.1, tune_vectors=True)


def body_from_the_docstring():
    _, example = body_module.__doc__.split(":\n\n")
    example, _ = example.rsplit("\n\n", 1)
    names = {"Body": body_module.Body, "keras": keras, "tf": tf}
    exec(textwrap.dedent(example), names)
    return names["MeanOfVectors"]


TOY = (body_from_the_docstring(), Architecture(sizes=Section(), dim=DIM, outputs=OUTPUTS, max_len=MAX_LEN))


def data_for(task_name):
    task, targets = TASKS[task_name]
    return TrainingData(
        task=task,
        texts=Texts(TEXTS, VECTORS),
        rows=TRAINING_ROWS,
        targets=task.training_targets(targets),
        weights=np.ones(ROWS, np.float32),
        valid_rows=VALID_ROWS,
        valid_targets=targets[VALID_ROWS],
    )


@pytest.fixture
def job(tmp_path):
    return TrainingJob("train toy", seed=7, resume_file=tmp_path / "resume.npz")


def afresh(job):
    job.resume_file.unlink(missing_ok=True)
    return job


@pytest.mark.parametrize("task_name", TASKS)
def test_the_body_in_the_docstring_learns_each_task(task_name, job):
    data = data_for(task_name)
    fitted = fit_network(*TOY, PLAN.replace(epochs=12, learning_rate=0.03), data, job)
    logits = network_logits(*TOY, fitted.arrays, VECTORS, TEXTS.take(VALID_ROWS))
    np.testing.assert_array_equal(logits, fitted.valid_logits)
    best = fitted.history[fitted.best_epoch - 1]
    assert best.ap == data.task.ranking_score(data.valid_targets, data.task.link(logits))
    assert best.ap > 0.9
    assert len(fitted.arrays) == 4  # the body's own layer is trained and stored too


# The first validation text's logits after the same training in qiqc 0.1.0.
RELEASED_LOGITS = {
    "lstm": [0.272032, 0.841837, 0.211833],
    "maximum": [0.311699, 0.200061, -1.141062],
    "encoder": [0.762471, 1.203021, -0.903282],
}


@pytest.mark.parametrize("name", RELEASED_LOGITS)
def test_a_seed_gives_the_same_model_as_in_the_first_release(name, job):
    body, architecture, _ = NETWORKS[name]
    fitted = fit_network(body, architecture, NOISY_PLAN, data_for("classes"), job)
    np.testing.assert_allclose(fitted.valid_logits[0], RELEASED_LOGITS[name], atol=1e-4)


@pytest.mark.parametrize("name", RELEASED_LOGITS)
def test_a_batch_with_too_many_slots_is_learnt_in_parts_with_the_same_result(name, job, monkeypatch):
    body, architecture, _ = NETWORKS[name]
    slots = []
    gradients = Trainer.gradients

    def watched_gradients(trainer, vectors, examples):
        slots.append(examples.batch.tokens.size)
        return gradients(trainer, vectors, examples)

    monkeypatch.setattr(Trainer, "gradients", watched_gradients)
    monkeypatch.setattr(body, "training_slots", 50)
    fitted = fit_network(body, architecture, NOISY_PLAN, data_for("classes"), job)
    assert max(slots) <= 50
    np.testing.assert_allclose(fitted.valid_logits[0], RELEASED_LOGITS[name], atol=1e-4)


def test_the_output_starts_from_each_labels_log_odds(job):
    data = data_for("labels")
    fitted = fit_network(*TOY, PLAN.replace(epochs=1, learning_rate=1e-9), data, job)
    rates = data.targets[TRAINING_ROWS].mean(axis=0)
    np.testing.assert_allclose(fitted.arrays["output/bias"], np.log(rates / (1 - rates)), atol=0.05)


def test_a_row_counts_as_much_as_its_weight(job):
    """All the texts are alike here, so the best prediction is the weighted mean of the targets."""
    alike = Corpus([], np.full(ROWS, 2, np.int32), np.arange(ROWS + 1))
    kind = np.arange(ROWS) % 3
    data = dataclasses.replace(
        data_for("numbers"),
        texts=Texts(alike, VECTORS),
        targets=np.float32([0, 1, 50])[kind, None].repeat(OUTPUTS, axis=1),
        weights=np.float32([3, 1, 0])[kind],
        taught=True,
    )
    fitted = fit_network(*TOY, PLAN.replace(epochs=8, dropout=0.0), data, job)
    np.testing.assert_allclose(fitted.valid_logits, 0.25, atol=0.03)


def script_validation(monkeypatch, losses):
    """Have validation give these losses, or raise. Returns a list that receives each epoch's logits."""
    losses = iter(losses)
    seen = []

    def scripted(task, logits, targets):
        seen.append(logits)
        loss = next(losses)
        if loss is KeyboardInterrupt:
            raise loss
        return loss

    monkeypatch.setattr(type(TASKS["classes"][0]), "calibrated_loss", scripted)
    return seen


def test_the_best_epoch_survives_an_interruption_and_patience_ends_training(job, monkeypatch):
    seen = script_validation(monkeypatch, [0.30, KeyboardInterrupt, *[0.35] * 9])
    plan = PLAN.replace(epochs=8, patience=2)
    with pytest.raises(KeyboardInterrupt):
        fit_network(*TOY, plan, data_for("classes"), job)
    fitted = fit_network(*TOY, plan, data_for("classes"), job)
    assert [epoch.epoch for epoch in fitted.history] == [1, 2, 3, 4, 5, 6]  # patience counts from epoch 4
    assert fitted.best_epoch == 1
    np.testing.assert_array_equal(fitted.valid_logits, seen[0])
    np.testing.assert_array_equal(network_logits(*TOY, fitted.arrays, VECTORS, TEXTS.take(VALID_ROWS)), seen[0])


def test_a_student_keeps_its_last_epoch(job, monkeypatch):
    script_validation(monkeypatch, [0.3, 0.4])
    assert fit_network(*TOY, PLAN, dataclasses.replace(data_for("classes"), taught=True), job).best_epoch == 2


@pytest.mark.parametrize("damaged", [False, True])
def test_a_resumed_training_ends_as_an_unbroken_one(damaged, job, monkeypatch):
    plan = NOISY_PLAN.replace(epochs=3)
    data = data_for("classes")
    given_vectors = VECTORS.copy()
    script_validation(monkeypatch, [3, 2, 1, 3, 2, KeyboardInterrupt])
    unbroken = fit_network(*TOY, plan, data, job)
    with pytest.raises(KeyboardInterrupt):
        fit_network(*TOY, plan, data, afresh(job))
    if damaged:
        job.resume_file.write_bytes(job.resume_file.read_bytes()[:500])

    seen = script_validation(monkeypatch, [3, 2, 1] if damaged else [1])
    resumed = fit_network(*TOY, plan, data, job)
    assert len(seen) == (3 if damaged else 1)
    np.testing.assert_equal(resumed.arrays, unbroken.arrays)
    assert (resumed.arrays["vectors"] != given_vectors).any()
    np.testing.assert_array_equal(VECTORS, given_vectors)


def test_a_deadline_cuts_the_training_short_and_leaves_nothing_to_resume(job):
    fitted = fit_network(*TOY, PLAN, data_for("classes"), dataclasses.replace(job, deadline=time.time()))
    assert 0 < fitted.completed < 0.5
    assert not job.resume_file.exists()


@pytest.mark.parametrize(("deadline", "cut_short"), [(60, True), (200, False)])
def test_the_learning_rate_schedule_ends_before_the_deadline(deadline, cut_short, monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(time, "time", lambda: now.seconds)
    clock = Clock(deadline, scoring_steps=50)
    for by_steps in np.arange(1000) / 1000:
        if clock.progress(by_steps) >= 1:
            break
        now.seconds += 0.1
    assert clock.cut_short == cut_short
    assert min(deadline, 100) - 9 < now.seconds < deadline - 5


def test_divergence_points_to_the_learning_rate(job):
    with pytest.raises(QiqcError, match=r"diverged in epoch 1\. Lower train\.learning_rate"):
        fit_network(*TOY, PLAN.replace(learning_rate=1e38), data_for("numbers"), job)


def test_running_out_of_memory_points_to_the_batch_size(job, monkeypatch):
    def exhausted(*arguments):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(scorer_for(*TOY), "_traced_read", exhausted)
    with pytest.raises(QiqcError, match="Scoring ran out of memory"):
        fit_network(*TOY, PLAN, data_for("classes"), job)
    monkeypatch.setattr(Trainer, "gradients", exhausted)
    with pytest.raises(QiqcError, match=r"ran out of memory\. Lower train\.batch_size \(now 32\)"):
        fit_network(*TOY, PLAN, data_for("classes"), job)


def test_a_notebooks_mixed_precision_policy_changes_nothing(job):
    expected = fit_network(*TOY, PLAN, data_for("classes"), job).valid_logits
    keras.mixed_precision.set_global_policy("mixed_float16")
    try:
        # A new class, and Scorers of their own, so that nothing traced under the earlier policy is reused.
        found = fit_network(body_from_the_docstring(), TOY[1], PLAN, data_for("classes"), afresh(job)).valid_logits
        np.testing.assert_array_equal(found, expected)
        for name in "lstm", "maximum":
            scorer = Scorer(NETWORKS[name].body, NETWORKS[name].architecture)
            logits = scorer.logits(scorer.tensors(random_weights(name)), VECTORS, CORPUS)
            np.testing.assert_allclose(logits, oracle_logits(name, random_weights(name)), atol=2e-5)
        assert keras.mixed_precision.global_policy().name == "mixed_float16"
    finally:
        keras.mixed_precision.set_global_policy("float32")
