"""A trained model in memory: texts in, probabilities and labels out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from qiqc.core.settings import TextSettings
from qiqc.core.errors import QiqcError
from qiqc.data.text import UNKNOWN, Corpus, encode
from qiqc.data.vectors.flags import FLAGS, flags_of
from qiqc.data.vectors.lookup import MISSING, Lookup
from qiqc.models.architecture import Architecture
from qiqc.tasks.decision import Blend, Rule
from qiqc.tasks.metrics import softmax

BLOCK_TEXTS = 32_768
WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass
class Member:
    model: str
    architecture: Architecture | None  # the linear model has none
    arrays: dict[str, np.ndarray]

    @cached_property
    def network(self) -> tuple[Any, list[Any]]:
        """The scorer of its architecture, and its weights as tensors."""
        from qiqc.models.nn.score import scorer_for

        scorer = scorer_for(self.architecture, "float32")
        return scorer, scorer.tensors(self.arrays)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "network"}


@dataclass
class Vocabulary:
    words: list[str]
    rows: np.ndarray  # of `vectors`, for each word
    vectors: np.ndarray
    flagged: bool  # pretrained vectors end in flags

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(dict(zip(self.words, self.rows.tolist(), strict=True)))

    def table(self, words: list[str], tuned: np.ndarray | None) -> np.ndarray:
        """The vectors of these words. A member's `tuned` vectors stand in for the rows that it trained on."""
        rows = self.lookup.find_all(words)
        found = rows != MISSING
        rows[~found] = UNKNOWN
        table: np.ndarray = self.vectors[rows]
        if tuned is not None:
            table[rows < len(tuned)] = tuned[rows[rows < len(tuned)]]
        if self.flagged and (new := [i for i, word in enumerate(words) if word not in self.lookup.rows]):
            # Such a word borrows another's vector, or has none, but its flags are its own.
            has_vector = found[new] & (self.vectors[rows[new], -1] == 0)
            table[new, -FLAGS:] = flags_of([words[i] for i in new], has_vector)
        return table


@dataclass
class Pieces:
    """The encoder's vocabulary."""

    tokenizer: str  # the text of tokenizer.json
    max_len: int
    vectors: np.ndarray

    @cached_property
    def splitter(self) -> Any:
        from qiqc.models.checkpoint import PieceTokenizer

        return PieceTokenizer(self.tokenizer, self.max_len)


@dataclass(repr=False)
class Model:
    """What `qiqc.load` returns. Of two `labels`, the second is the positive one."""

    labels: list[str]
    text: TextSettings
    members: list[Member]
    blend: Blend
    rule: Rule
    vocabulary: Vocabulary | None = None
    pieces: Pieces | None = None
    columns: dict[str, str] = field(default_factory=dict)  # the training table's names, by role
    scores: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        models = " + ".join(self.blend.weights)
        return f"<qiqc model: {models}, {len(self.members)} member(s), {len(self.labels)} classes>"

    def predict(self, texts: Iterable[str]) -> np.ndarray:
        """The label of each text, as the training table spelt it. Whole numbers come back as numbers."""
        whole = all(WHOLE_NUMBER.fullmatch(label) for label in self.labels)
        labels: np.ndarray = np.array(self.labels, np.int64 if whole else None)
        return labels[self.rule.classes(self.predict_proba(texts))]

    def predict_proba(self, texts: Iterable[str]) -> np.ndarray:
        """Calibrated probabilities [texts, classes], in the order of `labels`."""
        return softmax(self.logits(texts))

    def explain(self, text: str, label: object = None) -> dict[str, Any]:
        """Each word's contribution to `label`: by default the positive class or, of many, the predicted one."""
        from qiqc.inference.explain import explain

        return explain(self, as_texts([text]), None if label is None else str(label))[0]

    def logits(self, texts: Iterable[str]) -> np.ndarray:
        checked = as_texts(texts)
        blocks = [checked[start : start + BLOCK_TEXTS] for start in range(0, len(checked), BLOCK_TEXTS)]
        return np.concatenate(
            [np.zeros((0, len(self.labels))), *(self.logits_of(*self.tokenise(block)) for block in blocks)]
        )

    def tokenise(self, texts: Any) -> tuple[Corpus, Corpus | None]:
        """The texts in words and, for an encoder, in its pieces."""
        listed = texts if isinstance(texts, list) or not self.pieces else texts.to_pylist()
        return encode(texts, self.text), self.pieces.splitter.encode(listed) if self.pieces else None

    def logits_of(self, words: Corpus, pieces: Corpus | None) -> np.ndarray:
        # Members that left the vectors as they were share one table.
        frozen = cache(lambda: self.vocabulary and self.vocabulary.table(words.words, None))

        def network_logits(member: Member) -> np.ndarray:
            (scorer, weights), tuned = member.network, member.arrays.get("vectors")
            if member.model == "encoder":
                assert self.pieces
                return scorer.logits(weights, self.pieces.vectors if tuned is None else tuned, pieces)
            assert self.vocabulary
            vectors = frozen() if tuned is None else self.vocabulary.table(words.words, tuned)
            return scorer.logits(weights, vectors, words)

        def mean_logits(model: str) -> np.ndarray:
            members = [member for member in self.members if member.model == model]
            if model != "linear":
                return np.mean(list(map(network_logits, members)), axis=0)
            from qiqc.models.linear import linear_logits

            return linear_logits([member.arrays for member in members], words)

        return self.blend.logits({model: mean_logits(model) for model in self.blend.weights})


def as_texts(texts: Any) -> list[str]:
    """A list, an array, a Series or a one-column table, as strings. None and NaN are empty texts."""
    if isinstance(texts, str | bytes):
        raise QiqcError("Give a list of texts, not one string: predict([text]).")
    if getattr(texts, "ndim", 1) > 1:
        if texts.shape[1:] != (1,):
            raise QiqcError(f"The texts have shape {texts.shape}. Give one column.")
        texts = np.asarray(texts, object)[:, 0]
    return [text if isinstance(text, str) else _as_text(text) for text in texts]


def _as_text(value: Any) -> str:
    import pandas as pd

    if isinstance(value, bytes) or (not pd.api.types.is_scalar(value) and value is not None):
        raise QiqcError(f"Each text must be a string, not {type(value).__name__}: {value!r:.60}.")
    return "" if pd.isna(value) else str(value)
