"""Vocabulary + vector files -> matrix and coverage."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.settings import VectorSettings
from qiqc.core.errors import QiqcError
from qiqc.data.text import RESERVED, Corpus
from qiqc.data.vectors.flags import FLAGS, flags_of
from qiqc.data.vectors.lookup import MISSING, Lookup, wanted_by
from qiqc.data.vectors.sources import Source
from qiqc.data.vectors.stream import Vectors, read_vectors, rescaled
from qiqc.models.checkpoint import PieceTokenizer, load_checkpoint
from qiqc.stages.artifacts.prepared import Dataset, load_corpus, save_corpus

SPREAD = 0.375  # the root mean square of a vector's numbers, as in GloVe
OWN_WEIGHT = 0.4  # the length of a vector trained on the texts, against a pretrained one
CHUNK = 2048


def embed(prepared: Path, sources: list[Source], settings: VectorSettings, out: Path) -> dict[str, Any]:
    """Writes `vectors.npy` [rows, dim] and `rows.npy`, the row of each word."""
    corpus = load_corpus(prepared)
    if not sources:
        # Learned vectors start at zero, like the unknown word's, so a word never trained on adds no
        # noise. Spellings that differ in case share a row, which doubles what each can learn from.
        rows = corpus.caseless()
        np.save(out / "rows.npy", rows)
        np.save(out / "vectors.npy", np.zeros((rows.max() + 1, settings.dim), np.float16))
        return {"sources": [], "dim": settings.dim, "width": settings.dim}

    matrix, found, skipped = matrix_for(corpus.words, sources, settings)
    dim = matrix.shape[1] - FLAGS
    if settings.own_dim:
        from qiqc.data.vectors.own import own_vectors

        own = rescaled(own_vectors(corpus, settings.own_dim), OWN_WEIGHT * SPREAD * dim**0.5)
        own[: len(RESERVED)] = 0
        matrix = np.hstack([own, matrix])
    np.save(out / "rows.npy", np.arange(len(matrix), dtype=np.int32))
    np.save(out / "vectors.npy", matrix)
    counts = np.bincount(corpus.tokens, minlength=len(matrix))
    counts[: len(RESERVED)] = 0
    missed = np.where(found, 0, counts)
    return {
        "sources": [source.name for source in sources],
        "dim": dim,
        "width": matrix.shape[1],
        "word_coverage": float(found[len(RESERVED) :].mean()),
        "token_coverage": float(1 - missed.sum() / counts.sum()),
        "missing": [[corpus.words[i], int(missed[i])] for i in np.argsort(-missed, kind="stable")[:30] if missed[i]],
        "skipped_lines": skipped,
    }


def _read(source: Source, words: Sequence[str]) -> Vectors:
    if source.path:
        return read_vectors(source, wanted_by(words))
    from qiqc.models.derived import derive_vectors

    return derive_vectors(source, words)


def matrix_for(
    words: Sequence[str], sources: list[Source], settings: VectorSettings
) -> tuple[np.ndarray, np.ndarray, int]:
    """The words' vectors and flags, which words have a vector, and how many lines were not UTF-8."""
    parts, found, skipped = [], np.zeros(len(words), bool), 0
    for source in sources:
        vectors = _read(source, words[len(RESERVED) :])
        rows = Lookup(vectors.words).find_all(words)
        rows[: len(RESERVED)] = MISSING
        if (rows == MISSING).all():
            raise QiqcError(
                f"{source} has a vector for none of the words in the texts. Use vectors of their language, "
                "or --vectors none."
            )
        parts.append((vectors.matrix, rows, source.weight))
        found |= rows != MISSING
        skipped += vectors.skipped
    dims = [matrix.shape[1] for matrix, _, _ in parts]
    if settings.combine == "average" and len(set(dims)) > 1:
        raise QiqcError(
            f"Vectors of {' and '.join(map(str, dims))} dimensions cannot be averaged. "
            "Use --set vectors.combine=concat."
        )

    dim = dims[0] if settings.combine == "average" else sum(dims)
    combined = np.zeros((len(words), dim + FLAGS), np.float16)
    combined[len(RESERVED) :, dim:] = flags_of(words, found)[len(RESERVED) :]

    def combine(start: int) -> None:  # in float32, a little at a time
        chunk = slice(start, start + CHUNK)
        weighted = [
            matrix[rows[chunk]] * np.float32(weight * (rows[chunk, None] != MISSING)) for matrix, rows, weight in parts
        ]
        joined = functools.reduce(np.add, weighted) if settings.combine == "average" else np.hstack(weighted)
        combined[chunk, :dim] = rescaled(joined, SPREAD * dim**0.5)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(combine, range(0, len(words), CHUNK)))
    return combined, found, skipped


def load_embedded(dataset: Dataset, folder: Path) -> tuple[Corpus, np.ndarray]:
    """The texts with their tokens as rows of the vectors, and the vectors."""
    vectors = np.load(folder / "vectors.npy")
    if (folder / "tokenizer.json").exists():  # an encoder has tokens of its own
        return load_corpus(folder), vectors
    return _as_rows(dataset.corpus, folder), vectors


def as_embedded(texts: Corpus, folder: Path, max_len: int) -> Corpus:
    """Like `load_embedded`, for other texts of the prepared words."""
    if (tokenizer := folder / "tokenizer.json").exists():
        return PieceTokenizer(tokenizer.read_text(encoding="utf-8"), max_len).encode(texts.texts())
    return _as_rows(texts, folder)


def _as_rows(texts: Corpus, folder: Path) -> Corpus:
    return Corpus([], np.load(folder / "rows.npy")[texts.tokens], texts.offsets)


def embed_pieces(prepared: Path, name: str, out: Path) -> dict[str, Any]:
    """For the encoder: the texts in its own word pieces, and its weights to start from."""
    dataset, checkpoint = Dataset(prepared), load_checkpoint(name)
    # A text has about a quarter more pieces than words, and two special tokens.
    architecture = checkpoint.architecture(len(dataset.classes), dataset.about["max_len"] * 5 // 4 + 2)
    tokenizer = PieceTokenizer(checkpoint.tokenizer, architecture.max_len)
    save_corpus(tokenizer.encode(dataset.table["text"].to_pylist()), out)
    np.save(out / "vectors.npy", checkpoint.vectors)
    np.savez(out / "weights.npz", allow_pickle=False, **checkpoint.arrays)
    (out / "tokenizer.json").write_text(checkpoint.tokenizer, encoding="utf-8")
    return {"checkpoint": name, "architecture": architecture.model_dump()}
