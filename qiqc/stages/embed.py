"""The prepared words + vector files -> a matrix and its coverage."""

from pathlib import Path

import numpy as np

from qiqc.core.settings import VectorSettings
from qiqc.data.corpus import RESERVED, Corpus
from qiqc.data.vectors.flags import FLAGS
from qiqc.data.vectors.matrix import SPREAD, combine, coverage_advice
from qiqc.data.vectors.sources import Source
from qiqc.data.vectors.stream import rescaled
from qiqc.models.derived import read_source
from qiqc.stages.artifacts.embedded import EmbedSummary, WordVectors
from qiqc.stages.artifacts.prepared import Dataset

OWN_WEIGHT = 0.4  # the length of a vector trained on the texts, against a pretrained one
MISSING_LISTED = 30
ADVICE_TEXTS = 1000


def embed(dataset: Dataset, sources: list[Source], settings: VectorSettings, out: Path) -> EmbedSummary:
    corpus = dataset.corpus
    if not sources:
        return _from_scratch(corpus, settings.dim, out)

    read = [read_source(source, corpus.words[len(RESERVED) :], dataset.rules) for source in sources]
    combined = combine(corpus.words, read, sources, settings)
    matrix = combined.matrix
    dim = matrix.shape[1] - FLAGS
    if settings.own_dim:
        matrix = np.hstack([_trained_on_texts(corpus, settings.own_dim, dim), matrix])
    WordVectors.save(out, matrix, np.arange(len(matrix), dtype=np.int32))

    counts = np.bincount(corpus.tokens, minlength=len(matrix))
    counts[: len(RESERVED)] = 0
    missed = np.where(combined.found, 0, counts)
    commonest = np.argsort(-missed, kind="stable")[:MISSING_LISTED]
    token_coverage = float(1 - missed.sum() / counts.sum())
    sample = dataset.column("text", dataset.rows("train")[:ADVICE_TEXTS])
    advice = coverage_advice(token_coverage, dataset.rules, sample)
    return EmbedSummary(
        sources=[source.name for source in sources],
        dim=dim,
        width=matrix.shape[1],
        joined_dims=tuple(each.matrix.shape[1] for each in read if settings.combine == "concat"),
        word_coverage=float(combined.found[len(RESERVED) :].mean()),
        token_coverage=token_coverage,
        missing=[(corpus.words[word], int(missed[word])) for word in commonest if missed[word]],
        skipped_lines=combined.skipped,
        notices=[*combined.notices, *([advice] if advice else [])],
    )


def _from_scratch(corpus: Corpus, dim: int, out: Path) -> EmbedSummary:
    # Learned vectors start at zero, so a word that is never trained on adds no noise.
    # Spellings that differ in case share a row, which doubles what each can learn from.
    rows = corpus.caseless()
    WordVectors.save(out, np.zeros((rows.max() + 1, dim), np.float16), rows)
    return EmbedSummary(sources=[], dim=dim, width=dim)


def _trained_on_texts(corpus: Corpus, dim: int, pretrained_dim: int) -> np.ndarray:
    from qiqc.data.vectors.own import own_vectors

    vectors = rescaled(own_vectors(corpus, dim), OWN_WEIGHT * SPREAD * pretrained_dim**0.5)
    vectors[: len(RESERVED)] = 0
    return vectors
