"""Find the texts that contain a phrase, in any letter case."""

from collections.abc import Iterable, Sequence

import numpy as np

from qiqc.data.corpus import Corpus

type Phrase = tuple[str, ...]  # tokens, in lower case


def find_phrases(corpus: Corpus, phrases: Iterable[Phrase]) -> dict[Phrase, np.ndarray]:
    """The rows of `corpus` that contain each of `phrases`, in ascending order."""
    caseless = corpus.caseless()
    numbers = dict(zip(map(str.lower, corpus.words), caseless.tolist(), strict=True))
    tokens = caseless[corpus.tokens]

    found = {phrase: np.zeros(0, np.int64) for phrase in phrases}
    possible = {phrase: [numbers[word] for word in phrase] for phrase in found if set(phrase) <= numbers.keys()}
    # One pass over all the tokens finds where any phrase could start. Those places are then sorted by their word.
    starts = np.flatnonzero(np.isin(tokens, [words[0] for words in possible.values()]))
    starts = starts[np.argsort(tokens[starts], kind="stable")]
    first_words = tokens[starts]
    for phrase, words in possible.items():
        low, high = np.searchsorted(first_words, np.array([words[0], words[0] + 1], first_words.dtype))
        found[phrase] = _rows_with(words, starts[low:high], tokens, corpus.offsets)
    return found


def _rows_with(words: Sequence[int], starts: np.ndarray, tokens: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The rows in which `words` follow one another from one of `starts` on."""
    rows = np.searchsorted(offsets, starts, side="right") - 1
    matching = np.flatnonzero(starts + len(words) <= offsets[rows + 1])
    for position, word in enumerate(words):
        matching = matching[tokens[starts[matching] + position] == word]
    return np.unique(rows[matching])
