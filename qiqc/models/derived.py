"""Word vectors from any source. Those of a pretrained encoder are derived by reading each word as a text."""

from collections.abc import Sequence

from qiqc.data.text import TextRules
from qiqc.data.vectors.lookup import wanted_by
from qiqc.data.vectors.sources import Source
from qiqc.data.vectors.stream import Vectors, first_words, read_vectors, rescaled
from qiqc.models.checkpoint import Checkpoint, load_transformer
from qiqc.models.encoders import FROZEN, sentence_vectors
from qiqc.models.kind import Member
from qiqc.models.pieces import PieceTokenizer
from qiqc.models.training import Texts

MAX_PIECES = 32  # of one word
CENTRE_SAMPLE = 2000  # the most words that the mean of an encoder's vectors is measured on


def read_source(source: Source, words: Sequence[str], rules: TextRules) -> Vectors:
    """The vectors that `source` has for these `words`, which were tokenised under `rules`, or for their near forms."""
    if source.checkpoint is None:
        return read_vectors(source, wanted_by(words), rules)
    # The declared pooling and prompt are for sentences. A word's vector is always the mean of its pieces' states.
    return _derive_vectors(load_transformer(source.checkpoint), words)


def listed_words(source: Source, count: int, rules: TextRules) -> list[str]:
    """The first `count` words that `source` lists, which are its commonest, spelt as texts are under `rules`."""
    if source.checkpoint is None:
        return first_words(source, count, rules)
    definition = load_transformer(source.checkpoint).tokenizer
    return PieceTokenizer(definition, MAX_PIECES).whole_words()[:count]


def _derive_vectors(checkpoint: Checkpoint, words: Sequence[str]) -> Vectors:
    dim = checkpoint.vectors.shape[1]
    architecture = checkpoint.architecture(outputs=dim, max_len=MAX_PIECES)
    tokenizer = PieceTokenizer(checkpoint.tokenizer, architecture.max_len)
    whole_words = tokenizer.whole_words()
    sample = whole_words[:: len(whole_words) // CENTRE_SAMPLE + 1]

    texts = Texts(tokenizer.encode([*sample, *words]), checkpoint.vectors)
    summaries = sentence_vectors(Member(FROZEN.name, architecture, checkpoint.arrays), texts)

    # All of an encoder's summaries share one large component, which is removed. It is measured on the
    # checkpoint's own words, so that a word's vector does not depend on the user's other words.
    centre = summaries[: len(sample)].mean(axis=0) if sample else 0
    rows = {word: row for row, word in enumerate(words)}
    return Vectors(rows, rescaled(summaries[len(sample) :] - centre))
