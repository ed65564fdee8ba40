"""The look-up chain: a word as written, then in other letter cases, then in simple inflections."""

import itertools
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


def wanted_by(words: Sequence[str]) -> Callable[[list[str]], list[int]]:
    """Picks, from a file's words in file order, those that the chain could choose."""
    exact, forms = set(words), set(map(str.lower, words))
    forms.update([stem for form in forms if form.endswith(ENDINGS) for stem in stems(form)])
    seen: set[str] = set()

    def pick(block: list[str]) -> list[int]:
        lowers, picked = " ".join(block).lower().split(" "), []
        for i in itertools.compress(range(len(block)), map(forms.__contains__, lowers)):
            if block[i] == lowers[i] or block[i] in exact or lowers[i] not in seen:
                picked.append(i)
                seen.add(lowers[i])
        return picked

    return pick
