"""How a trained model finds the vectors of new texts' words and pieces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qiqc.data.corpus import PAD, UNKNOWN
from qiqc.data.vectors.flags import FLAGS, flags_of
from qiqc.data.vectors.lookup import MISSING, Lookup
from qiqc.models.pieces import PieceTokenizer


@dataclass
class Vocabulary:
    """The words that have a vector.

    Attributes:
        words: In any order.
        rows: Each word's row of `vectors`.
        vectors: float16 [rows, width].
        flagged: Whether the vectors end in flags, as pretrained ones do.
        borrows: Whether a new word takes the vector of its stem, or else the unknown word's. Otherwise it gets zeros,
            as a word that only a validation or test row holds does in training.
    """

    words: list[str]
    rows: np.ndarray
    vectors: np.ndarray
    flagged: bool
    borrows: bool

    @cached_property
    def _lookup(self) -> Lookup:
        # Of several spellings, the look-up prefers the first. The rows have the vector file's order.
        order = np.argsort(self.rows, kind="stable").tolist()
        return Lookup(dict(zip((self.words[i] for i in order), self.rows[order].tolist(), strict=True)))

    def table(self, words: list[str], tuned: np.ndarray | None) -> np.ndarray:
        """The vectors of these words, [words, width]. A member's `tuned` vectors stand in for the first rows."""
        if self.borrows:
            rows = self._lookup.find_all(words)
        else:
            rows = np.array([self._lookup.rows_in_any_case.get(word.lower(), PAD) for word in words], np.int64)
        found = rows != MISSING
        rows[~found] = UNKNOWN
        table: np.ndarray = self.vectors[rows]
        if tuned is not None:
            trained_on = rows < len(tuned)
            table[trained_on] = tuned[rows[trained_on]]
        if self.flagged and (new := [i for i, word in enumerate(words) if word not in self._lookup.rows]):
            # A new word borrows another's vector, or has none, but its flags are its own.
            has_vector = found[new] & (self.vectors[rows[new], -1] == 0)
            table[new, -FLAGS:] = flags_of([words[i] for i in new], has_vector)
        return table


@dataclass
class Pieces:
    """A pretrained encoder's vocabulary."""

    tokenizer_json: str
    max_len: int
    fields: int
    vectors: np.ndarray | None  # float32 [pieces, dim]; None if every member that reads pieces has its own

    @cached_property
    def tokenizer(self) -> PieceTokenizer:
        return PieceTokenizer(self.tokenizer_json, self.max_len, self.fields)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "tokenizer"}
