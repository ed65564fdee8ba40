"""Made-up validation rows whose true probabilities are known."""

import numpy as np
from scipy.special import expit, softmax

from qiqc.core.settings import ThresholdSettings
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.regression import Numbers


def asking(metric=None, **targets):
    return ThresholdSettings(objective=metric, **targets)


def classes_task(count):
    return task_of_classes([str(k) for k in range(count)])


def labels_task(count):
    return SeveralLabels(labels=[f"label {k}" for k in range(count)])


def numbers_task(count=1, levels=None):
    names = [f"column {k}" for k in range(count)]
    return Numbers(labels=names, means=[3.0] * count, deviations=[2.0] * count, levels=levels)


def draw_classes(rng, rows, shares, skill=2.0):
    """Class numbers and calibrated logits: the true class's signal is raised by `skill` standard deviations."""
    shares = np.array(shares) / np.sum(shares)
    targets = rng.choice(len(shares), rows, p=shares).astype(np.int16)
    signal = rng.standard_normal((rows, len(shares)))
    signal[np.arange(rows), targets] += skill
    return targets, skill * signal + np.log(shares)


def draw_probabilities(rng, rows, shares, skill=2.0):
    targets, logits = draw_classes(rng, rows, shares, skill)
    return targets, softmax(logits, axis=1)


def draw_labels(rng, rows, shares, skill=2.0):
    """Indicators and calibrated logits."""
    shares = np.array(shares)
    targets = (rng.random((rows, len(shares))) < shares).astype(np.int8)
    signal = rng.standard_normal(targets.shape) + skill * targets
    return targets, skill * signal - skill**2 / 2 + np.log(shares / (1 - shares))


def draw_label_probabilities(rng, rows, shares, skill=2.0):
    targets, logits = draw_labels(rng, rows, shares, skill)
    return targets, expit(logits)


def draw_numbers(rng, rows, columns=1, noise=1.0):
    estimates = rng.normal(3, 1.5, (rows, columns))
    return (estimates + rng.normal(0, noise, estimates.shape)).astype(np.float32), estimates
