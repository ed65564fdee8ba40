"""Match the columns of a sample submission to labels, as `Class_2` or `prob_spam` is matched to `2` or `spam`."""

from collections.abc import Callable, Sequence

from qiqc.data.competition.cells import same_name

type Finder = Callable[[str], int | None]


def match_columns(columns: Sequence[str], labels: Sequence[str], find_label: Finder | None = None) -> list[int | None]:
    """For each column, the position of the label that it is named after, if there is one.

    Args:
        columns: The names of the sample's answer columns. They may all share a prefix and a suffix.
        labels: The classes, the labels or the target columns.
        find_label: Finds a label by another spelling, as a task can.
    """

    def find(name: str) -> int | None:
        found = find_label(name) if find_label else None
        label = same_name(labels, name)
        return labels.index(label) if found is None and label is not None else found

    best = [find(column) for column in columns]
    if len(columns) == 1:  # One name alone does not show what is a prefix: `not_spam` is not `spam`.
        return best
    # The labels may begin or end alike themselves, so each shorter prefix and suffix is tried too.
    prefix = _shared_characters(columns)
    suffix = _shared_characters([column[::-1] for column in columns])
    for start in range(prefix, -1, -1):
        for cut in range(suffix, -1, -1):
            if _distinct_matches(best) == len(columns):
                return best
            matches = [find(column[start : len(column) - cut]) for column in columns]
            if _distinct_matches(matches) > _distinct_matches(best):
                best = matches
    return best


def _shared_characters(names: Sequence[str]) -> int:
    """The length of the prefix that all these names have."""
    shared = 0
    for characters in zip(*names, strict=False):
        if len(set(characters)) > 1:
            break
        shared += 1
    return shared


def _distinct_matches(matches: list[int | None]) -> int:
    return len(set(matches) - {None})
