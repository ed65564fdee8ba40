"""Split texts into word pieces, as a pretrained encoder's own tokenizer does."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.data.corpus import FIELD_SEPARATOR, PAD, Corpus, cut_longest_first, offsets_of
from qiqc.models.pieces_by_word import framed, pieces_by_word, splits_at_spaces

BLOCK_TEXTS = 8192  # The library's result for a text is large, so only this many are held at once.
FEW_TEXTS = 256  # Fewer than this repeat too few words to gain from tokenising each word once.
MANY_TEXTS = 32_768  # This many are searched for their distinct words at once.
MAX_BYTES_BY_WORD = 1 << 23  # Word by word, texts are cut only at the end, so long ones would fill the memory.
UNCUT_BLOCK_TEXTS = 256  # An uncut text may be of any length.
NO_LIMIT = 2**31 - 1

type Strings = Sequence[str] | pa.Array | pa.ChunkedArray


class PairTemplate(NamedTuple):
    """The special tokens around a pair of texts. BERT's are [CLS], [SEP] and [SEP]."""

    before: list[int]
    between: list[int]
    after: list[int]


class PieceTokenizer:
    """A checkpoint's tokenizer, with its special tokens.

    Args:
        definition: The text of the checkpoint's tokenizer.json.
        max_len: The most pieces of a text, special tokens included. The longest of its fields are cut first.
        fields: The number of fields in a text. Two are read as the checkpoint reads a pair, and more likewise.
    """

    def __init__(self, definition: str, max_len: int, fields: int = 1) -> None:
        self.definition = definition
        self.max_len = max_len
        self.fields = fields
        self.tokenizer = _load(definition, max_len)

    def whole_words(self) -> list[str]:
        """The pieces that are words by themselves, in the tokenizer's order."""
        pieces = (self.tokenizer.decode([piece]).strip() for piece in range(self.tokenizer.get_vocab_size()))
        return list(dict.fromkeys(filter(str.isalnum, pieces)))

    @cached_property
    def unknown(self) -> int | None:
        """The id of the piece that stands for whatever the tokenizer cannot spell, if it has one."""
        model = json.loads(self.definition)["model"]
        return self.tokenizer.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")

    def encode(self, texts: Strings) -> Corpus:
        """The `texts` as ids of pieces."""
        if len(texts) < FEW_TEXTS:
            return self._encode_with_library(texts)
        return _joined([self._encode_many(block) for block in _blocks(texts, MANY_TEXTS)])

    def encode_and_measure(self, texts: Strings) -> tuple[Corpus, np.ndarray]:
        """As `encode`, with each text's length before it was cut: int64 [texts], special tokens included."""
        corpus = self.encode(texts)
        lengths = corpus.lengths.copy()
        full = np.flatnonzero(lengths >= self.max_len)
        if len(full):
            uncut = PieceTokenizer(self.definition, NO_LIMIT, self.fields)
            for rows in np.array_split(full, math.ceil(len(full) / UNCUT_BLOCK_TEXTS)):
                lengths[rows] = uncut.encode([str(texts[row]) for row in rows.tolist()]).lengths
        return corpus, lengths

    def _encode_many(self, texts: Strings) -> Corpus:
        if self._word_template:
            strings = texts if isinstance(texts, pa.Array | pa.ChunkedArray) else pa.array(texts, pa.string())
            if strings.nbytes <= MAX_BYTES_BY_WORD:
                before, after = self._word_template
                strings = strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings
                pieces = pieces_by_word(strings, self._encode_bare)
                return framed(pieces, before, after, room=self.max_len - len(before) - len(after))
        return _joined([self._encode_with_library(block) for block in _blocks(texts, BLOCK_TEXTS)])

    def _encode_with_library(self, texts: Strings) -> Corpus:
        strings = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else texts
        encoded = self._encode_single(strings) if self.fields == 1 else self._encode_fields(strings)
        # A tokenizer without special tokens gives nothing for an empty text, and a corpus needs one token.
        encoded = [ids or [PAD] for ids in encoded]
        tokens = np.fromiter(itertools.chain.from_iterable(encoded), np.int32)
        return Corpus([], tokens, offsets_of(np.fromiter(map(len, encoded), np.int64)))

    def _encode_bare(self, texts: Sequence[str]) -> list[list[int]]:
        """Without special tokens."""
        blocks = _blocks(texts, BLOCK_TEXTS)
        return [each.ids for block in blocks for each in self.tokenizer.encode_batch(block, add_special_tokens=False)]

    def _encode_single(self, texts: Sequence[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(texts)]

    def _encode_fields(self, texts: Sequence[str]) -> list[list[int]]:
        before, between, after = self._pair_template
        fields = [field for text in texts for field in self._split(text)]
        pieces = self._encode_bare(fields)
        lengths = np.array([len(ids) for ids in pieces]).reshape(len(texts), self.fields)
        special_tokens = len(before) + len(between) * (self.fields - 1) + len(after)
        kept = cut_longest_first(lengths, max(0, self.max_len - special_tokens))
        pieces = [ids[:length] for ids, length in zip(pieces, kept.ravel().tolist(), strict=True)]

        encoded = []
        for start in range(0, len(pieces), self.fields):
            first, *others = pieces[start : start + self.fields]
            ids = before + first
            for field in others:
                ids += between + field
            encoded.append((ids + after)[: self.max_len])  # The special tokens alone may outnumber `max_len`.
        return encoded

    def _split(self, text: str) -> list[str]:
        """Exactly `self.fields` fields. A spliced text may have too few separators, or too many."""
        fields = text.split(FIELD_SEPARATOR, self.fields - 1)
        fields[-1] = fields[-1].replace(FIELD_SEPARATOR, " ")
        return fields + [""] * (self.fields - len(fields))

    @cached_property
    def _word_template(self) -> tuple[list[int], list[int]] | None:
        """The special tokens before and after a text, if texts can be tokenised word by word."""
        if self.fields > 1 or not splits_at_spaces(json.loads(self.definition)):
            return None
        empty, one_piece = self._encode_single(["", "a"])
        (bare,) = self._encode_bare(["a"])
        if not empty or len(bare) != 1 or len(one_piece) != len(empty) + 1 or bare[0] in empty:
            return None
        place = one_piece.index(bare[0])
        return empty[:place], empty[place:]

    @cached_property
    def _pair_template(self) -> PairTemplate:
        """Found by encoding one pair, because tokenizer.json has several ways to state it."""
        tokenizer = _load(self.definition, max_len=None)
        pair = tokenizer.encode_batch([("a", "b")])[0].ids
        first, second = (encoding.ids for encoding in tokenizer.encode_batch(["a", "b"], add_special_tokens=False))
        # The search is from the right, because a checkpoint's prompt may hold the same pieces.
        second_end = len(pair) - pair[::-1].index(second[-1])
        second_start = second_end - len(second)
        first_end = second_start - pair[:second_start][::-1].index(first[-1])
        return PairTemplate(pair[: first_end - len(first)], pair[first_end:second_start], pair[second_end:])


def _blocks(texts: Strings, size: int) -> Iterator[Strings]:
    return (texts[start : start + size] for start in range(0, len(texts), size))


def _joined(corpora: list[Corpus]) -> Corpus:
    tokens = np.concatenate([corpus.tokens for corpus in corpora])
    return Corpus([], tokens, offsets_of(np.concatenate([corpus.lengths for corpus in corpora])))


def _load(definition: str, max_len: int | None) -> Any:
    """The library's tokenizer, without the padding and the length limit that its `definition` may set."""
    from tokenizers import Tokenizer

    truncation = {"direction": "Right", "max_length": max_len, "strategy": "LongestFirst", "stride": 0}
    try:
        overridden = json.loads(definition) | {"padding": None, "truncation": truncation if max_len else None}
        tokenizer: Any = Tokenizer.from_str(json.dumps(overridden))
    except Exception as error:  # The library raises nothing narrower.
        raise QiqcError(f"The checkpoint's tokenizer.json is damaged ({error}). Download it again.") from None
    # Version 1 of the library adds this step. Kaggle's image has an earlier version.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
