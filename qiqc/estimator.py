"""qiqc as a scikit-learn classifier. It runs the same stages as the command line."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from qiqc.commands.request import Request
from qiqc.core.cache import Cache
from qiqc.core.errors import QiqcError
from qiqc.data.tables.write import write_table
from qiqc.inference import folder as model_folder
from qiqc.inference.model import as_texts
from qiqc.pipeline.export import exported_model
from qiqc.pipeline.pipeline import Pipeline
from qiqc.pipeline.runs import Run
from qiqc.tasks.labels import canonical

PathLike = str | os.PathLike[str]


class TextClassifier(ClassifierMixin, BaseEstimator):
    """The parameters are the command line's options, and `settings` maps `section.key` to a value, as `--set` does."""

    def __init__(
        self,
        model: str | Sequence[str] | None = None,
        *,
        vectors: PathLike | Sequence[PathLike] | None = None,
        config: PathLike | None = None,
        epochs: int | None = None,
        folds: int | None = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        work: PathLike | None = None,
    ) -> None:
        self.model = model
        self.vectors = vectors
        self.config = config
        self.epochs = epochs
        self.folds = folds
        self.seed = seed
        self.settings = settings
        self.work = work

    def fit(self, X: Any, y: Any) -> Self:
        texts, y = as_texts(X), column_or_1d(y)
        check_classification_targets(y)
        if len(texts) != len(y):
            raise QiqcError(f"There are {len(texts)} texts and {len(y)} labels. Give one label for each text.")
        classes = np.unique(y)
        names = [canonical(str(label)) for label in classes]
        if len(set(names)) < len(names):
            raise QiqcError(
                f"Some of the labels {list(map(str, classes[:20]))} differ only in case or spacing. "
                "Merge or rename them."
            )
        vectors = [self.vectors] if isinstance(self.vectors, str | os.PathLike) else self.vectors or []
        options = self.get_params() | {"vectors": list(map(str, vectors)), "config": self.config and str(self.config)}
        with tempfile.TemporaryDirectory() as scratch:
            table = Path(scratch, "texts.parquet")
            write_table(table, [{"text": texts, "label": list(map(str, y))}])
            request = Request.from_options(options | {"train": table})
            request.flags.update(dict(self.settings or {}) | request.flags)
            cache, settings = Cache(Path(self.work or scratch)), request.settings()
            with cache.in_use():
                pipeline = Pipeline(cache, request.inputs(), settings)
                self.model_ = exported_model(Run(cache, pipeline.trained, settings.threshold))
        learnt = [canonical(label) for label in self.model_.labels]
        if sorted(learnt) != sorted(names):
            raise QiqcError(f"Some of the labels {names} mean the same. Give each class one label.")
        self.classes_, self._columns = classes, [learnt.index(name) for name in names]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(X)[:, self._columns]

    def predict(self, X: Any) -> np.ndarray:
        """By the tuned threshold, which is seldom 0.5."""
        check_is_fitted(self)
        chosen = self.model_.rule.classes(self.model_.predict_proba(X))
        predicted: np.ndarray = self.classes_[np.argsort(self._columns)[chosen]]
        return predicted

    def export(self, folder: PathLike) -> None:
        """Write the folder that `qiqc.load` and `qiqc predict` open."""
        check_is_fitted(self)
        model_folder.save(self.model_, Path(folder))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags
