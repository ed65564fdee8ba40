"""The look-up chain: a word as written, then in other letter cases, then in simple inflections."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

MISSING = -1
# An ending, and what may stand in its place: studies -> study, hoping -> hope.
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


def stems(lower: str) -> list[str]:
    if len(lower) < 4 or not lower.endswith(ENDINGS):
        return []
    ending = next(filter(lower.endswith, ENDINGS))
    base = lower[: -len(ending)]
    undoubled = [base[:-1]] if ending in ("ing", "ed") and base[-1:] == base[-2:-1] else []  # running -> run
    return [stem for stem in [base + tail for tail in INFLECTIONS[ending]] + undoubled if len(stem) > 2]


class Lookup:
    """Finds the row of each word among words that have one."""

    def __init__(self, rows: Mapping[str, int]) -> None:
        self.rows = rows
        # Vector files list common words first, so the first spelling of a word is the one to keep.
        self.any_case = {word.lower(): row for word, row in reversed(list(rows.items()))}

    def find(self, word: str) -> int:
        if word in self.rows:
            return self.rows[word]
        for form in (word.lower(), *stems(word.lower())):
            if form in self.any_case:
                return self.rows.get(form, self.any_case[form])
        return MISSING

    def find_all(self, words: Sequence[str]) -> np.ndarray:
        return np.fromiter(map(self.find, words), np.int64, len(words))


def wanted_by(words: Sequence[str]) -> Callable[[str], bool]:
    """A test of a file's words, in file order, that passes those the chain could choose."""
    exact, forms = set(words), set(map(str.lower, words))
    forms.update([stem for form in forms for stem in stems(form)])
    unseen = set(forms)

    def want(word: str) -> bool:
        lower = word.lower()
        if lower not in forms:
            return False
        if lower in unseen:
            unseen.remove(lower)
            return True
        return word in exact or word == lower

    return want
