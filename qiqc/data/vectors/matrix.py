"""Give each word of a vocabulary one row: its vectors from all the sources, followed by its flags."""

import functools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.machine import cores
from qiqc.core.settings import VectorSettings
from qiqc.data.corpus import RESERVED, SEPARATOR_WORD, UNSPACED, UNSPACED_ALPHABETS
from qiqc.data.text import TextRules
from qiqc.data.vectors.flags import FLAGS, flags_of
from qiqc.data.vectors.lookup import MISSING, Lookup
from qiqc.data.vectors.sources import Source
from qiqc.data.vectors.stream import Vectors, rescaled

SPREAD = 0.375  # the root mean square of a vector's numbers, as in GloVe
CHUNK_WORDS = 2048  # Vectors are added in float32, so only this many are held at once.

KEEP_WORDS = "--set text.level=spaces"
LOW_COVERAGE = 0.8
# Texts look split into words if this share of their characters is in words that the tokenizer would cut further.
SPLIT_SHARE = 0.3
SPLIT_SHARE_AT_LOW_COVERAGE = 0.1


@dataclass(frozen=True)
class WordMatrix:
    matrix: np.ndarray  # float16 [words, dim + FLAGS]
    found: np.ndarray  # bool [words]; the separator of fields counts as found, because its flags stand for it
    skipped: int  # the number of the sources' words that are not valid UTF-8
    notices: list[str]


def combine(words: Sequence[str], read: list[Vectors], sources: list[Source], settings: VectorSettings) -> WordMatrix:
    """Look every word up in every source, and average or concatenate what is found.

    Args:
        words: The vocabulary, which starts with RESERVED. Those get zeros.
        read: What was read from each of the sources.
        sources: Their names and weights.
        settings: Whether to average or to concatenate.
    """
    is_separator = np.fromiter(map(SEPARATOR_WORD.__eq__, words), bool, len(words))
    rows = [_look_up(words, is_separator, vectors, source) for vectors, source in zip(read, sources, strict=True)]
    found = (np.array(rows) != MISSING).any(axis=0) | is_separator
    dim = _combined_dim(read, settings)
    matrix = np.zeros((len(words), dim + FLAGS), np.float16)
    matrix[:, dim:] = flags_of(words, found)
    matrix[: len(RESERVED)] = 0

    def fill(start: int) -> None:
        chunk = slice(start, start + CHUNK_WORDS)
        weighted = []
        for vectors, source_rows, source in zip(read, rows, sources, strict=True):
            weights = np.where(source_rows[chunk] == MISSING, 0, source.weight).astype(np.float32)
            weighted.append(vectors.matrix[source_rows[chunk]] * weights[:, None])
        joined = functools.reduce(np.add, weighted) if settings.combine == "average" else np.hstack(weighted)
        matrix[chunk, :dim] = rescaled(joined, SPREAD * dim**0.5)

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(fill, range(0, len(words), CHUNK_WORDS)))
    skipped = sum(vectors.skipped for vectors in read)
    return WordMatrix(matrix, found, skipped, [notice for vectors in read for notice in vectors.notices])


def _look_up(words: Sequence[str], is_separator: np.ndarray, vectors: Vectors, source: Source) -> np.ndarray:
    rows = Lookup(vectors.words).find_all(words)
    # A file may have entries that are spelt like our own special words, but they mean something else.
    rows[: len(RESERVED)] = MISSING
    rows[is_separator] = MISSING
    if (rows == MISSING).all():
        raise QiqcError(
            f"{source} has a vector for none of the words in the texts. Use vectors of their language, or "
            f"--vectors none. If the texts are already split into words, add {KEEP_WORDS}."
        )
    return rows


def _combined_dim(read: list[Vectors], settings: VectorSettings) -> int:
    dims: list[int] = [vectors.matrix.shape[1] for vectors in read]
    if settings.combine == "concat":
        return sum(dims)
    if len(set(dims)) > 1:
        listed = " and ".join(map(str, dims))
        raise QiqcError(f"Vectors of {listed} dimensions cannot be averaged. Use --set vectors.combine=concat.")
    return dims[0]


def coverage_advice(token_coverage: float, rules: TextRules, sample_texts: list[str]) -> str | None:
    """A notice, if the texts seem to be split into words already and the tokenizer cuts those words apart.

    Low coverage needs less evidence. It is not required, since a large file has vectors for the fragments too.

    Args:
        token_coverage: The share of the tokens that have a vector.
        rules: How the texts were tokenised.
        sample_texts: Some hundreds of the texts, as they were typed.
    """
    if rules.level != "word":
        return None
    # A segmenter joins the syllables of Vietnamese with "_", and puts spaces between the words of an unspaced script.
    joined_syllables = r"[^\W\d_]+(?:_[^\W\d_]+)+"
    short_unspaced_word = f"[{UNSPACED}]{{2,4}}|[{UNSPACED_ALPHABETS}]{{2,8}}"
    cut_apart = re.compile(f"{joined_syllables}|{short_unspaced_word}")
    segments = [segment for text in sample_texts for segment in text.split()]
    words = [segment for segment in segments if cut_apart.fullmatch(segment)]
    if len(segments) < 2 * len(sample_texts) or not words:  # Short texts without spaces are not split at all.
        return None
    share = sum(map(len, words)) / sum(map(len, segments))
    if share < (SPLIT_SHARE_AT_LOW_COVERAGE if token_coverage < LOW_COVERAGE else SPLIT_SHARE):
        return None
    return (
        f"The texts seem to be split into words already, but words such as {words[0]!r} were cut further, and "
        f"{token_coverage:.0%} of the tokens have a vector. To keep the words whole, add {KEEP_WORDS}."
    )
