"""What a column holds, judged by the first rows of its table."""

import math
from collections.abc import Sequence

from qiqc.data.competition.form import Style
from qiqc.data.tables.contents import Contents
from qiqc.data.tables.names import plain
from qiqc.data.tables.read import Table

MOSTLY = 0.5


def filled_cells(table: Table, name: str) -> list[str]:
    """The column's first cells, without the empty ones."""
    cells = (cell.strip() for cell in table.sample[name].to_pylist())
    return [cell for cell in cells if cell]


def holds_free_text(table: Table, name: str) -> bool:
    return Contents(table.sample[name].to_pylist()).is_free_text


def same_name(names: Sequence[str], name: str) -> str | None:
    """The one of `names` that is `name`, whatever its case and spacing. Unlike an option, a name is no number."""
    if name in names:
        return name
    return next((other for other in names if plain(other) == plain(name)), None)


def as_number(cell: str) -> float | None:
    try:
        number = float(cell)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def style_of(cells: Sequence[str]) -> Style:
    numbers = [number for number in map(as_number, cells) if number is not None]
    if not numbers or len(numbers) < len(cells):
        return "other"
    if not all(number.is_integer() for number in numbers):
        return "fraction"
    return "decimal" if any("." in cell for cell in cells) else "whole"


def are_mostly_distinct(cells: Sequence[str]) -> bool:
    return len(set(cells)) > MOSTLY * len(cells)
