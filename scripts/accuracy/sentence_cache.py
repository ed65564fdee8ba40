"""Frozen sentence vectors for simulations that fit hundreds of models. They are computed once, and kept in a folder."""

from pathlib import Path

import numpy as np

from qiqc.core.digests import digest_of
from qiqc.models.pieces import PieceTokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"  # sentence-transformers/all-MiniLM-L6-v2, as an ONNX graph
MAX_PIECES = 64
BATCH = 32


def cached_vectors(texts: list[str], folder: Path) -> np.ndarray:
    """A vector of length 1 for each text, float32 [texts, dim]."""
    path = folder / f"{digest_of([MODEL, *texts])}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, _encode(texts))
    return np.load(path)


def _encode(texts: list[str]) -> np.ndarray:
    import onnxruntime
    from huggingface_hub import hf_hub_download

    definition = Path(hf_hub_download(MODEL, "tokenizer.json")).read_text(encoding="utf-8")
    pieces = PieceTokenizer(definition, MAX_PIECES).encode(texts)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    vectors = {}
    # A batch holds texts of one length, so it needs no padding.
    for length in np.unique(pieces.lengths):
        rows = np.flatnonzero(pieces.lengths == length)
        for batch in np.split(rows, range(BATCH, len(rows), BATCH)):
            ids = pieces.take(batch).tokens.reshape(len(batch), length).astype(np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            vectors |= dict(zip(batch, session.run(None, inputs)[0].mean(axis=1), strict=True))
    stacked = np.stack([vectors[row] for row in range(len(texts))])
    return stacked / np.linalg.norm(stacked, axis=1, keepdims=True)
