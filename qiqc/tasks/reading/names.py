"""The classes or labels that the spellings in a training table stand for."""

from collections.abc import Mapping

from qiqc.core.errors import QiqcError
from qiqc.tasks.reading.spelling import NUMBER, PLACEHOLDERS, Spellings, canonical, merge_spellings, plain_number
from qiqc.tasks.task import abridged

MAX_CLASSES = 1000

# Among numbered classes, text is a slip if it is in a single row, or in at most one row in 100.
FEWEST_ROWS_FOR_A_SLIP = 4
LARGEST_SHARE_OF_SLIPS = 0.01


def class_names(counts: Mapping[str, int], keep_strays: bool) -> tuple[list[str], list[str]]:
    """The classes in order, with the positive one second if there are two, and notices of what was merged.

    Args:
        counts: The number of rows with each spelling.
        keep_strays: Whether a rare word among numbers is a class. If not, it is left for `Task.parse` to refuse.
    """
    if not keep_strays:
        counts = _without_strays(counts)
    rows = _within_limit(merge_spellings(counts))
    names = list(rows)
    if len(names) == 1:
        raise QiqcError(f"There is one class only, {names[0]!r}. Add rows of another, or check --label-column.")

    spellings = Spellings(names)
    if len(names) == 2 and not spellings.yes_no:
        names.sort(key=lambda name: -rows[name])  # The rarer is positive.
    return names, _merge_notices(counts, names)


def label_names(counts: Mapping[str, int]) -> list[str]:
    """Several labels in order, given the number of rows with each spelling."""
    return list(_within_limit(merge_spellings(counts, synonyms=False)))


def _within_limit(rows: dict[str, int]) -> dict[str, int]:
    if not rows:
        raise QiqcError("No row has a label. Label some, or check --label-column.")
    if len(rows) > MAX_CLASSES:
        raise QiqcError(
            f"{len(rows):,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "Is --label-column the right one?"
        )
    return rows


def _without_strays(counts: Mapping[str, int]) -> Mapping[str, int]:
    numbered = {label: rows for label, rows in counts.items() if NUMBER.fullmatch(plain_number(canonical(label)))}
    numbered_rows = sum(numbered.values())
    text_rows = sum(
        rows for label, rows in counts.items() if label not in numbered and canonical(label) not in PLACEHOLDERS
    )
    are_slips = numbered_rows >= FEWEST_ROWS_FOR_A_SLIP and text_rows <= max(1, LARGEST_SHARE_OF_SLIPS * numbered_rows)
    return numbered if are_slips and text_rows and len(numbered) > 1 else counts


def _merge_notices(counts: Mapping[str, int], names: list[str]) -> list[str]:
    spellings = Spellings(names)
    merged = []
    gaps = []
    for spelling in counts:
        position = spellings.find(spelling)
        if position is None:
            gaps.append(repr(spelling))
        elif spelling != names[position]:
            merged.append(f"{spelling!r} as {names[position]!r}")
    notices = []
    if merged:
        notices.append(f"Labels that are spelt in another way are read as one: {abridged(merged)}.")
    if gaps:
        notices.append(f"Rows with {abridged(gaps)} count as not labelled yet.")
    return notices
