"""qiqc as scikit-learn estimators. They run the same stages as the command line."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from qiqc.commands.request import Request, with_absolute_checkpoints
from qiqc.core.cache import Cache
from qiqc.core.config import Dotted, with_auto_as_default
from qiqc.core.errors import QiqcError
from qiqc.core.settings import TaskName
from qiqc.data.tables.write import Block, write_table
from qiqc.inference import folder as model_folder
from qiqc.inference.inputs import text_columns
from qiqc.inference.model import Model
from qiqc.pipeline.choices import try_threshold
from qiqc.pipeline.export import exported_model
from qiqc.pipeline.pipeline import Pipeline

type PathLike = str | os.PathLike[str]
WEIGHT_COLUMN = "sample_weight"


class _TextEstimator(BaseEstimator):
    model_: Model

    def __init__(
        self,
        model: str | Sequence[str] | None = None,
        *,
        vectors: PathLike | Sequence[PathLike] | None = None,
        config: PathLike | None = None,
        metric: str | None = None,
        epochs: int | None = None,
        folds: int | None = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
        work: PathLike | None = None,
        offline: bool = False,
    ) -> None:
        """Every parameter that is None is chosen from the data, as on the command line.

        Args:
            model: The kind of model, such as "rcnn", or several to blend.
            vectors: A file of word vectors, "hf:MODEL" or "none", or several files to average.
            config: A preset's name, or a TOML file of settings.
            metric: What the blend and the rule aim for, such as "accuracy" or "mae".
            epochs: The passes that a network makes over the rows.
            folds: How many folds of the rows to validate on. 1 is a holdout.
            seed: Seeds the training, and leaves the folds as they are.
            settings: Any other settings, by `section.key`, such as `{"rcnn.cell": "gru"}`.
            work: A folder in which to cache the artifacts. Without it, nothing is kept.
            offline: Whether to download nothing. Otherwise the default models may fetch a pretrained encoder.
        """
        self.model = model
        self.vectors = vectors
        self.config = config
        self.metric = metric
        self.epochs = epochs
        self.folds = folds
        self.seed = seed
        self.settings = settings
        self.work = work
        self.offline = offline

    def export(self, folder: PathLike) -> None:
        """Write the fitted model to `folder`, for `qiqc.load` and `qiqc predict` to open."""
        check_is_fitted(self)
        model_folder.save(self.model_, Path(folder))

    def _train(self, X: Any, targets: dict[str, list[str]], task: TaskName, sample_weight: Any) -> Model:
        texts = _named_texts(X)
        table: Block = {**texts, **targets}
        if len(table) < len(texts) + len(targets):
            raise QiqcError("A column of texts and a column of targets have the same name. Rename one.")
        columns: Dotted = {
            "data.text_column": list(texts),
            "data.label_column": list(targets),
            "data.group_column": "none",
            "data.label_separator": "none",
            "data.task": task,
        }
        if sample_weight is not None:
            table[WEIGHT_COLUMN] = column_or_1d(sample_weight, dtype=np.float64)
            columns["data.weight_column"] = WEIGHT_COLUMN
        if len({len(cells) for cells in table.values()}) > 1:
            lengths = ", ".join(f"{len(cells)} of {name}" for name, cells in table.items())
            raise QiqcError(f"There are {lengths}. Give one of each for every text.")

        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "texts.parquet")
            write_table(path, [table])
            request = self._request(path, columns)
            settings = request.settings()
            cache = Cache(Path(self.work or scratch))
            with cache.in_use():
                run = Pipeline(cache, request.inputs(), settings).train()
                return exported_model(run, try_threshold(run, settings.threshold))

    def _request(self, table: Path, columns: Dotted) -> Request:
        vectors = [self.vectors] if isinstance(self.vectors, str | os.PathLike) else _plain(self.vectors) or []
        request = Request.build(
            paths={"train": table},
            short_forms={name: _plain(getattr(self, name)) for name in ("model", "metric", "epochs", "folds", "seed")},
            vectors=map(str, vectors),
            config=None if self.config is None else str(self.config),
        )
        settings = with_auto_as_default({key: _plain(value) for key, value in (self.settings or {}).items()})
        if self.offline:
            settings["train.offline"] = True
        return request.replace(flags=with_absolute_checkpoints(settings, os.getcwd()) | request.flags | columns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.target_tags.multi_output = True
        return tags


class TextClassifier(ClassifierMixin, _TextEstimator):
    """Predicts one class for each text, or any number of labels.

    `X` is a list, an array or a Series of texts. For several texts to a row it is a DataFrame, or a list of tuples.

    Attributes:
        classes_: The classes in sorted order or, for several labels, the numbers of their columns.
        model_: The trained model, as `qiqc.load` would return it.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train.

        Args:
            X: The texts.
            y: A class for each text, or an indicator matrix [texts, labels] of 0 and 1.
            sample_weight: How much each row counts in training. The blend and the rule count every row alike.
        """
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            indicators = np.asarray(y.toarray() if sparse.issparse(y) else y).astype(int)
            self.model_ = self._train(X, _named_targets(y, indicators, "label"), "labels", sample_weight)
            self.classes_ = np.arange(indicators.shape[1])
            self._outputs = self.classes_
            return self

        y = column_or_1d(y)
        model = self._train(X, {"label": list(map(str, y))}, "classes", sample_weight)
        classes = np.unique(y)
        outputs = [model.task.find_label(str(label)) for label in classes]
        if None in outputs or len(set(outputs)) < len(outputs):
            raise QiqcError(
                f"Some of the labels {list(map(str, classes[:20]))} are empty, or mean the same as another. "
                "Give each class one label that differs in more than case or spacing."
            )
        self.model_ = model
        self.classes_ = classes
        self._outputs = np.array(outputs)  # the model's output for each of `classes_`
        return self

    @classmethod
    def load(cls, folder: PathLike) -> Self:
        """The model that was exported to `folder`, as a fitted classifier whose classes are in sorted order."""
        model = model_folder.load(folder)
        if not model.task.has_probabilities:
            raise QiqcError(f"{folder} predicts {model.task.subject}, not classes. Open it with qiqc.load.")
        classifier = cls()
        classifier.model_ = model
        classes = model.task.python_values(np.arange(model.task.outputs))
        classifier.classes_, classifier._outputs = np.unique(classes, return_index=True)
        return classifier

    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities for the texts in `X`, [texts, classes], in the order of `classes_`."""
        check_is_fitted(self)
        return self.model_.predict_proba(X)[:, self._outputs]

    def predict(self, X: Any) -> np.ndarray:
        """The class of each text in `X`, or an indicator matrix. The tuned threshold is seldom 0.5."""
        check_is_fitted(self)
        predicted = self.model_.task.decide(self.model_.rule, self.model_.estimates(X))
        if predicted.ndim > 1:
            return predicted.astype(int)
        return self.classes_[np.argsort(self._outputs)[predicted]]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class TextRegressor(RegressorMixin, _TextEstimator):
    """Predicts one or more numbers for each text.

    `X` is a list, an array or a Series of texts. For several texts to a row it is a DataFrame, or a list of tuples.

    Attributes:
        model_: The trained model, as `qiqc.load` would return it.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train.

        Args:
            X: The texts.
            y: A number for each text, or a matrix [texts, targets].
            sample_weight: How much each row counts in training. The blend counts every row alike.
        """
        try:
            numbers = np.asarray(y, np.float64)
        except (TypeError, ValueError) as error:
            raise QiqcError(f"The targets must be numbers: {error}. For classes, use TextClassifier.") from None
        self.model_ = self._train(
            X, _named_targets(y, numbers.reshape(len(numbers), -1), "target"), "number", sample_weight
        )
        self._target_shape = numbers.shape[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The numbers for the texts in `X`, shaped as `y` was."""
        check_is_fitted(self)
        return self.model_.predict(X).reshape(-1, *self._target_shape)


def _named_texts(X: Any) -> Block:
    columns = text_columns(X)
    if len(columns) == 1:
        return {"text": columns[0]}
    names = getattr(X, "columns", [f"text{number}" for number in range(1, len(columns) + 1)])
    return dict(zip(map(str, names), columns, strict=True))


def _named_targets(y: Any, matrix: np.ndarray, stem: str) -> dict[str, list[str]]:
    """Each column of `matrix` under its name in `y`, if that is a DataFrame."""
    numbered = [stem] if matrix.shape[1] == 1 else [f"{stem}{number}" for number in range(matrix.shape[1])]
    names = getattr(y, "columns", numbered)
    return {str(name): list(map(str, column)) for name, column in zip(names, matrix.T.tolist(), strict=True)}


def _plain(value: Any) -> Any:
    """A parameter grid holds NumPy's numbers and arrays, which settings cannot store."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
