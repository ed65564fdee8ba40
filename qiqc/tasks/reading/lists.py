"""Cells that hold several labels, as a list or joined by a mark."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Mapping

from qiqc.core.records import Record
from qiqc.tasks.reading.spelling import PLACEHOLDERS, WHOLE_NUMBER, canonical

SEPARATORS = (",", "#", "|", ";")
DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+(,[0-9]+)?")
NOT_YET = "?"  # marks a row without a label, where an empty cell would say that none applies


class CellFormat(Record):
    """How the cells of one label column hold their labels."""

    lists: bool = False  # whether a cell such as ["a", "b"] is a list
    separator: str | None = None  # what joins the labels in any other cell
    empty_is_none: bool = False  # whether an empty cell says that no label applies, rather than that none is known

    def labels_in(self, cell: str) -> list[str] | None:
        """The labels in `cell` as they are spelt, or None if the row has not been labelled."""
        if not cell.strip():
            return [] if self.empty_is_none else None
        if self.empty_is_none and cell.strip() == NOT_YET:
            return None
        parts = as_list(cell) if self.lists else None
        if parts is None:
            parts = cell.split(self.separator) if self.separator else [cell]
        return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def as_list(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python or Label Studio writes it, or None if `cell` is no list."""
    text = cell.strip()
    if not text.startswith(("[", "{")):
        return None
    value = _decoded(text)
    if isinstance(value, dict):
        value = value.get("choices")
    if not isinstance(value, list) or not all(isinstance(item, str | int | float) for item in value):
        return None
    return [str(item) for item in value]


def _decoded(text: str) -> object:
    try:
        return json.loads(text, parse_float=str)  # This keeps 1.10 apart from 1.1.
    except (ValueError, RecursionError):
        pass
    # pandas writes a list as Python does, and an array the same but without the commas.
    if re.fullmatch(r"\[[0-9\s]+\]", text):
        return text[1:-1].split()
    with_commas = re.sub(r"""(['"])\s+(['"])""", r"\1, \2", text)
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(with_commas)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def find_separator(counts: Mapping[str, int]) -> str | None:
    """The mark that joins labels in cells with these row `counts`, or None if each cell is one name."""
    marks = [mark for mark in SEPARATORS if any(mark in cell for cell in counts)]
    if not marks:
        return None
    keys: Counter[str] = Counter()
    for cell, rows in counts.items():
        key = canonical(cell)
        if key:
            keys[key] += rows
    if all(WHOLE_NUMBER.fullmatch(key) for key in keys.keys() - PLACEHOLDERS):
        return None
    joined_rows = {mark: _joined_rows(keys, mark) for mark in marks}
    best = max(marks, key=joined_rows.__getitem__)
    return best if joined_rows[best] else None


def _joined_rows(keys: Counter[str], mark: str) -> int:
    """How many rows join labels with `mark`. It is 0 if most cells with the mark are names, such as "Food, drink"."""
    alone = {key for key in keys if mark not in key}
    split = {key: [part.strip() for part in key.split(mark) if part.strip()] for key in keys if mark in key}
    if _are_compound_names(list(split.values()), alone):
        return 0
    if mark == "," and _are_decimals(split, alone):
        return 0
    combinations = {frozenset(parts) for parts in split.values()}
    uses = Counter(part for combination in combinations for part in combination)

    def is_joined(key: str) -> bool:
        parts = split[key]
        if len(parts) < 2:
            return False  # "C#"
        if all(part in alone or uses[part] > 1 for part in parts):
            return True
        # A name has a space after its comma, and a program that joins labels writes none.
        return f"{mark} " not in key and any(part in alone for part in parts)

    joined = sum(keys[key] for key in split if is_joined(key))
    named = sum(keys[key] for key in split) - joined
    return joined if joined >= named else 0


def _are_compound_names(split: list[list[str]], alone: set[str]) -> bool:
    """Whether every part keeps to one place and never stands alone, as in "Portland, OR" and "Salem, OR"."""
    places = {(part, place) for parts in split for place, part in enumerate(parts)}
    parts = {part for part, _ in places}
    return len(places) == len(parts) and not parts & alone


def _are_decimals(split: dict[str, list[str]], alone: set[str]) -> bool:
    """Whether cells such as `2,5` are numbers, and not pairs of numbered labels."""
    if not all(DECIMAL_COMMA.fullmatch(key) for key in [*split, *alone - PLACEHOLDERS]):
        return False
    fractions = {fraction for _, fraction in split.values()}
    mostly_labels = len(fractions & alone) > len(fractions) / 2
    repeats_a_part = any(whole == fraction for whole, fraction in split.values())
    only_halves = fractions <= {"0", "5"}
    return repeats_a_part or only_halves or not mostly_labels
