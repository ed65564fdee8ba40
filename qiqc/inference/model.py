"""A trained model in memory: texts in, estimates and predictions out."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.core.machine import cores
from qiqc.core.records import Json
from qiqc.core.settings import MAX_TOKENS
from qiqc.data.corpus import Corpus
from qiqc.data.tables.columns import Columns
from qiqc.data.text import TextRules, encode, join_fields
from qiqc.inference.explain import explain
from qiqc.inference.fitted import FittedEstimator
from qiqc.inference.inputs import text_columns
from qiqc.inference.scorers import scorer_of
from qiqc.inference.vocabulary import Pieces, Vocabulary
from qiqc.models.kind import Member, Score
from qiqc.models.kinds import kind_of
from qiqc.models.threads import in_threads
from qiqc.models.training import TUNED_VECTORS, Texts
from qiqc.tasks.blend import Blend
from qiqc.tasks.rule import Rule
from qiqc.tasks.task import Task

# Texts are scored in blocks of at most this size, so that memory does not grow with their number or their length.
BLOCK_TEXTS = 32_768
BLOCK_BYTES = 1 << 22
BLOCKS_AT_ONCE = 2  # One is tokenised, on one core, while the other is scored.


@dataclass(repr=False, eq=False)
class Model(FittedEstimator):
    """What `qiqc.load` returns.

    Wherever a method takes `texts`, they may be a list, an array, a Series or any other iterable of strings. None and
    NaN are empty texts. A model of several text columns takes a DataFrame that has them, or a tuple for each row.

    It may be shared by threads, used after a fork, pickled, and given to scikit-learn's pipelines and scorers.
    """

    task: Task
    rules: TextRules
    columns: Columns  # of the training table
    members: list[Member]
    blend: Blend
    rule: Rule
    vocabulary: Vocabulary | None = None
    pieces: Pieces | None = None
    scores: Json = field(default_factory=dict)  # on the validation rows
    settings: Json = field(default_factory=dict)  # that it was trained with
    run: str | None = None  # the name of the run that trained it; format 1 recorded neither this nor the date
    trained: str | None = None  # when, in ISO 8601 and UTC

    def __repr__(self) -> str:
        return f"<qiqc model: {' + '.join(self.blend.weights)}, {len(self.members)} member(s), {self.task.subject}>"

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_scorers"}

    @property
    def labels(self) -> list[str]:
        """The classes, the labels or the target columns. Of two classes, the second is the positive one."""
        return self.task.labels

    def predict(self, texts: Any) -> np.ndarray:
        """The prediction for each of `texts`, by the tuned rule.

        Classes are spelt as in the training table, and come as integers if they are all whole numbers. Several labels
        come as an indicator matrix, [texts, labels]. If the rule abstains, a row that it leaves to a person is None.
        """
        return self.task.python_answers(self.rule, self.estimates(texts))

    def predict_proba(self, texts: Any) -> np.ndarray:
        """Calibrated probabilities for `texts`, [texts, labels], in the order of `labels`."""
        if not self.task.has_probabilities:
            raise QiqcError(f"The model predicts {self.task.subject}, so it has no probabilities. Use predict().")
        return self.estimates(texts)

    def explain(self, text: str | tuple[str, ...], label: object = None) -> Json:
        """Each word's contribution to a prediction, as `qiqc explain --json` prints it.

        Args:
            text: One text or, for a model of several text columns, a tuple of them.
            label: The label to account for. By default it is the positive class, or else the predicted one.
        """
        (joined,) = self.joined([text]).to_pylist()
        return explain(self, joined, None if label is None else str(label)).as_json()

    def prepare(self) -> None:
        """Do now what the first text would wait for. A server calls this before it listens, or before it forks."""
        self.estimates([("",) * len(self.columns.text)])

    def estimates(self, texts: Any) -> np.ndarray:
        """Probabilities or numbers for `texts`, [texts, outputs]."""
        return self.task.link(self.logits(self.joined(texts)))

    def joined(self, texts: Any) -> pa.ChunkedArray:
        """One string for each row of `texts`, as `logits` takes them."""
        return join_fields(text_columns(texts, self.columns.text))

    def logits(self, joined: pa.ChunkedArray) -> np.ndarray:
        """The blend's logits for the texts in `joined`, [texts, outputs]."""
        none = np.zeros((0, self.task.outputs))
        score_block = functools.partial(self._block_logits, self._scorers)
        return np.concatenate([none, *in_threads(score_block, _blocks(joined), min(cores(), BLOCKS_AT_ONCE))])

    def _block_logits(self, scorers: dict[str, Score], joined: pa.ChunkedArray) -> np.ndarray:
        block = TextBlock(self, joined)
        by_model = {}
        for model, score in scorers.items():
            by_model[model] = score(block.read_by(member) for member in self.members_of(model))
        return self.blend.logits(by_model)

    def members_of(self, model: str) -> list[Member]:
        return [member for member in self.members if member.model == model]

    @functools.cached_property
    def _scorers(self) -> dict[str, Score]:
        return {model: scorer_of(kind_of(model), self.members_of(model)) for model in self.blend.weights}


class TextBlock:
    """Some texts in the forms that a model's members read. Each form is made once, when it is first asked for."""

    def __init__(self, model: Model, joined: pa.ChunkedArray) -> None:
        self._model = model
        self._joined = joined
        self._made: dict[str, Texts] = {}

    def read_by(self, member: Member) -> Texts:
        kind = kind_of(member.model)
        if kind.reads == "words":
            return kind.read(member, Texts(self.words()))
        if kind.reads == "pieces":
            return kind.read(member, self._pieces())
        assert self._model.vocabulary
        corpus = self.words().fitted(member.architecture.max_len if member.architecture else MAX_TOKENS)
        if TUNED_VECTORS in member.arrays:
            return Texts(corpus, self._model.vocabulary.table(corpus.words, member.arrays[TUNED_VECTORS]))
        if "vectors" not in self._made:
            self._made["vectors"] = Texts(corpus, self._model.vocabulary.table(corpus.words, None))
        return kind.read(member, self._made["vectors"])

    def words(self) -> Corpus:
        if "words" not in self._made:
            self._made["words"] = Texts(encode(self._joined, self._model.rules))
        return self._made["words"].corpus

    def _pieces(self) -> Texts:
        pieces = self._model.pieces
        assert pieces
        if "pieces" not in self._made:
            self._made["pieces"] = Texts(pieces.tokenizer.encode(self._joined), pieces.vectors)
        return self._made["pieces"]


def _blocks(texts: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    if len(texts) <= 1:
        yield from [texts] * len(texts)
        return
    bytes_before = np.concatenate([[0], pc.binary_length(texts).to_numpy().cumsum(dtype=np.int64)])
    start = 0
    while start < len(texts):
        fitting = int(np.searchsorted(bytes_before, bytes_before[start] + BLOCK_BYTES, side="right")) - 1
        stop = max(start + 1, min(fitting, start + BLOCK_TEXTS))
        yield texts[start:stop]
        start = stop
