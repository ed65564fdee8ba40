"""Word vectors from a pretrained encoder: each word is read as a text of its own."""

from collections.abc import Sequence

import numpy as np

from qiqc.data.vectors.sources import CHECKPOINT_PREFIX, Source
from qiqc.data.vectors.stream import Vectors, rescaled
from qiqc.models.checkpoint import Checkpoint, PieceTokenizer, load_checkpoint

PIECES = 32  # of one word, at most
SAMPLE = 2000


def _checkpoint(source: Source) -> Checkpoint:
    return load_checkpoint(source.name.removeprefix(CHECKPOINT_PREFIX))


def own_words(source: Source) -> list[str]:
    return PieceTokenizer(_checkpoint(source).tokenizer, PIECES).whole_words()


def derive_vectors(source: Source, words: Sequence[str]) -> Vectors:
    from qiqc.models.nn.score import Scorer

    checkpoint = _checkpoint(source)
    dim = checkpoint.vectors.shape[1]
    architecture = checkpoint.architecture(classes=dim, max_len=PIECES)
    tokenizer = PieceTokenizer(checkpoint.tokenizer, architecture.max_len)
    own = tokenizer.whole_words()
    sample = own[:: len(own) // SAMPLE + 1]
    scorer = Scorer(architecture)
    # With the identity for an output layer, the "logits" are the encoder's own summary.
    weights = scorer.tensors(checkpoint.arrays | {"output/kernel": np.eye(dim), "output/bias": np.zeros(dim)})
    states = scorer.logits(weights, checkpoint.vectors, tokenizer.encode([*sample, *words]))
    # All of an encoder's states share one large component. It is measured on the checkpoint's own
    # words, so that a word's vector does not depend on the user's other words.
    centre = states[: len(sample)].mean(axis=0) if sample else 0
    return Vectors({word: i for i, word in enumerate(words)}, rescaled(states[len(sample) :] - centre))
