"""Look a word up as it is written, then in other letter cases, then without a simple English ending."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

MISSING = -1
# Each ending, and what may stand in its place: "studies" becomes "study", and "hoping" becomes "hope".
INFLECTIONS = {
    "ies": ("y",),
    "ied": ("y",),
    "es": ("e", ""),
    "s": ("",),
    "ing": ("", "e"),
    "ed": ("", "e"),
    "ly": ("",),
}
ENDINGS = tuple(INFLECTIONS)
ENDINGS_THAT_DOUBLE = ("ing", "ed")  # "run" becomes "running"
SHORTEST_STEM = 3

# Given a block of a file's words, it returns the places of those whose vectors are wanted.
type Picker = Callable[[list[str]], list[int]]


def stems(word: str) -> list[str]:
    """What a lower-case `word` may be an inflection of, the likeliest first."""
    if len(word) <= SHORTEST_STEM or not word.endswith(ENDINGS):
        return []
    ending = next(filter(word.endswith, ENDINGS))
    base = word.removesuffix(ending)
    candidates = [base + replacement for replacement in INFLECTIONS[ending]]
    if ending in ENDINGS_THAT_DOUBLE and base[-1:] == base[-2:-1]:
        candidates.append(base[:-1])
    return [stem for stem in candidates if len(stem) >= SHORTEST_STEM]


class Lookup:
    """Finds the row of a word, given the `rows` of the words that have one, with the commonest word first."""

    def __init__(self, rows: Mapping[str, int]) -> None:
        self.rows = rows
        # Going backwards lets the first spelling of a word overwrite the later ones.
        self.rows_in_any_case = {word.lower(): row for word, row in reversed(list(rows.items()))}

    def find(self, word: str) -> int:
        """The row of `word` or of its nearest form, or MISSING."""
        if word in self.rows:
            return self.rows[word]
        lower = word.lower()
        for form in (lower, *stems(lower)):
            if form in self.rows_in_any_case:
                return self.rows.get(form, self.rows_in_any_case[form])
        return MISSING

    def find_all(self, words: Sequence[str]) -> np.ndarray:
        return np.fromiter(map(self.find, words), np.int64, len(words))


def wanted_by(words: Sequence[str]) -> Picker:
    """Pick the entries of a file that `Lookup` could choose for these `words`. Blocks must come in the file's order."""
    as_written = set(words)
    forms = set(map(str.lower, words))
    forms.update([stem for form in forms if form.endswith(ENDINGS) for stem in stems(form)])
    forms_picked: set[str] = set()

    def pick(block: list[str]) -> list[int]:
        # Files have millions of words, so a whole block is lowered and searched without a loop in Python.
        lowered = " ".join(block).lower().split(" ")
        candidates = itertools.compress(range(len(block)), map(forms.__contains__, lowered))
        picked = []
        for place in candidates:
            word = block[place]
            form = lowered[place]
            if word == form or word in as_written or form not in forms_picked:
                picked.append(place)
                forms_picked.add(form)
        return picked

    return pick
