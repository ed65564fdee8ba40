"""What scikit-learn asks of a fitted estimator, so that a loaded model fits in its pipelines and scorers.

scikit-learn is imported only when it asks, because importing it takes longer than a whole prediction may.
"""

import warnings
from typing import Any, Self

import numpy as np

from qiqc.tasks.task import Task


class FittedEstimator:
    """Like scikit-learn's `FrozenEstimator`, it is trained already: `fit` and `clone` leave it as it is."""

    task: Task

    @property
    def classes_(self) -> np.ndarray:
        """What each column of `predict_proba` stands for."""
        if not self.task.has_probabilities:
            raise AttributeError("A model of numbers has no classes_.")
        classes = self.task.python_values(np.arange(self.task.outputs))
        if (classes[1:] < classes[:-1]).any():
            warnings.warn(
                "This model's classes are not in sorted order, which scikit-learn's AUC and log loss assume. "
                "For those, open it with qiqc.TextClassifier.load(folder).",
                stacklevel=2,
            )
        return classes

    def fit(self, X: Any, y: Any = None, **ignored: Any) -> Self:
        """Do nothing with the texts `X` and their targets `y`. A pipeline's steps must have this method."""
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, or R2 for numbers, on the texts `X` with targets `y`, each row counting `sample_weight`."""
        from sklearn.base import ClassifierMixin, RegressorMixin

        mixin = ClassifierMixin if self.task.has_probabilities else RegressorMixin
        return float(mixin.score(self, X, y, sample_weight))

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        classifies = self.task.has_probabilities
        return Tags(
            estimator_type="classifier" if classifies else "regressor",
            target_tags=TargetTags(required=False, multi_output=True),
            classifier_tags=ClassifierTags(multi_label=True) if classifies else None,
            regressor_tags=None if classifies else RegressorTags(),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )
