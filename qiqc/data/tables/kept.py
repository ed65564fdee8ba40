"""Carry a table's own columns into an output, with the types that its file gives them."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.data.tables.table import Table

CLASH_PREFIX = "input_"


class KeptColumns:
    """Every column of a `table`, handed out in step with another reading of its rows.

    Attributes:
        names: As the header spells them, except where that would leave one blank or two alike.
    """

    def __init__(self, table: Table) -> None:
        self.names = _header_names(table)
        self._path = table.path
        self._blocks = table.stored_blocks()
        self._held = next(self._blocks)

    def take(self, rows: int) -> list[pa.ChunkedArray]:
        """The next `rows` cells of each column."""
        while len(self._held) < rows:
            block = next(self._blocks, None)
            if block is None:
                raise QiqcError(f"{self._path} changed while it was read. Run the command again.")
            self._held = pa.concat_tables([self._held, block])
        taken = self._held.slice(0, rows)
        self._held = self._held.slice(rows)
        return taken.columns


def _header_names(table: Table) -> list[str]:
    _, header = table.first_row
    if not table.has_header or len(header) != len(table.names):
        return table.names
    usable = {cell for cell in header if cell.strip() and header.count(cell) == 1} - set(table.names)
    return [cell if cell in usable else name for cell, name in zip(header, table.names, strict=True)]


def without_clashes(names: Sequence[str], reserved: Collection[str]) -> list[str]:
    """The `names`, with a prefix on each that is `reserved`, as often as it takes to make it new."""
    taken = {*names, *reserved}
    result = []
    for name in names:
        if name in reserved:
            while name in taken:
                name = CLASH_PREFIX + name
            taken.add(name)
        result.append(name)
    return result
