"""Tokenise each distinct word of many texts once. For BERT's tokenizers that gives the same pieces in half the time."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.records import Json
from qiqc.data.corpus import Corpus, offsets_of, spans

# These normalizers look no further than a space, and keep it. These pre-tokenizers split there, and drop it.
LOCAL_NORMALIZERS = (None, "BertNormalizer", "Lowercase")
SPLITTERS = ("BertPreTokenizer", "Whitespace", "WhitespaceSplit")
PIECE_LISTS = pa.list_(pa.int32())


def splits_at_spaces(definition: Json) -> bool:
    """Whether, under this tokenizer.json, a text's pieces are always those of its words, end to end."""

    def type_of(step: str) -> str | None:
        return (definition.get(step) or {}).get("type")

    # An added token is found before the text is split, so one that holds a space, or gains one, could span two words.
    added = "".join(token["content"] for token in definition.get("added_tokens") or [])
    return (
        type_of("normalizer") in LOCAL_NORMALIZERS
        and type_of("pre_tokenizer") in SPLITTERS
        and type_of("model") == "WordPiece"
        and all("!" <= character <= "~" for character in added)
    )


def pieces_by_word(texts: pa.Array, encode_words: Callable[[Sequence[str]], list[list[int]]]) -> pa.ListArray:
    """The pieces of each of the `texts`, uncut. `encode_words` gives each word's, without special tokens."""
    words = pc.split_pattern(texts, " ")
    numbered = words.flatten().dictionary_encode()
    of_distinct_words = pa.array(encode_words(numbered.dictionary.to_pylist()), PIECE_LISTS)
    of_words = of_distinct_words.take(numbered.indices)
    return pa.ListArray.from_arrays(of_words.offsets.take(words.offsets), of_words.flatten())


def framed(pieces: pa.ListArray, before: list[int], after: list[int], room: int) -> Corpus:
    """Each text's first `room` `pieces` between the special tokens."""
    offsets = pieces.offsets.to_numpy()
    kept = np.minimum(np.diff(offsets), room)
    lengths = len(before) + kept + len(after)
    starts = offsets_of(lengths)[:-1]
    tokens = np.empty(lengths.sum(), np.int32)
    body_starts = starts + len(before)
    tokens[starts[:, None] + np.arange(len(before))] = before
    tokens[spans(body_starts, kept)] = pieces.values.to_numpy()[spans(offsets[:-1], kept)]
    tokens[(body_starts + kept)[:, None] + np.arange(len(after))] = after
    return Corpus([], tokens, offsets_of(lengths))
