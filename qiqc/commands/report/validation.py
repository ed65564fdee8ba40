"""A run's validation rows, each scored by members that never trained on it."""

from functools import cached_property

import numpy as np

from qiqc.pipeline.runs import Run
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.threshold import load_rule


class Validation:
    def __init__(self, run: Run) -> None:
        self.dataset = Dataset(run.prepared.path)
        self.classes = self.dataset.classes
        arrays = np.load(run.trained.path / "valid.npz")
        self.rows: np.ndarray = arrays["rows"]  # of the dataset
        self.labels: np.ndarray = arrays["labels"]
        self.folds: np.ndarray = arrays["folds"]
        self.probabilities: np.ndarray = arrays["probabilities"]
        self.rule = load_rule(run.decided.path)
        self.predicted = self.rule.classes(self.probabilities)

    @cached_property
    def own(self) -> np.ndarray:
        """The probability of each row's own label."""
        return self.probabilities[np.arange(len(self.labels)), self.labels]

    def column(self, name: str, picked: np.ndarray) -> list[str]:
        return self.dataset.column(name, self.rows[picked])

    def mistakes(self) -> np.ndarray:
        """The rows that it gets wrong, the most confident first."""
        wrong = np.flatnonzero(self.predicted != self.labels)
        return wrong[np.argsort(self.own[wrong], kind="stable")]
