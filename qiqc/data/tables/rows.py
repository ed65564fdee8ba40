"""Check rows against their header, and keep the wanted columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.tables.columns import Wanted

BLOCK_ROWS = 4096
MAX_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Block:
    """Some of a table's rows."""

    names: dict[str, str]  # role -> the user's name for the column
    table: pa.Table  # a column for each role, and `line`


@dataclass(frozen=True)
class Header:
    path: Path
    line: int
    cells: Sequence[str]
    columns: dict[str, int]  # role -> index

    @classmethod
    def of(cls, cells: Sequence[str], wanted: Wanted, path: Path, line: int) -> "Header":
        named = [i for i, cell in enumerate(cells) if cell.strip()]  # spreadsheets add empty columns
        cells = cells[: max(named, default=0) + 1]
        return cls(path, line, cells, wanted.locate(cells, path, line))

    @property
    def width(self) -> int:
        return len(self.cells)

    def block(self, rows: list[list[str]], lines: Sequence[int]) -> Block:
        # The common case is settled without a Python loop over the rows.
        firsts = map(str.strip, map(itemgetter(0), rows))
        if set(map(len, rows)) != {self.width} or not all(firsts) or self.cells in rows:
            kept = [i for i, row in enumerate(rows) if self._holds_data(row, lines[i])]
            rows, lines = [rows[i] for i in kept], [lines[i] for i in kept]
        try:
            columns = {role: pa.array(list(map(itemgetter(i), rows)), pa.string()) for role, i in self.columns.items()}
        except UnicodeError:
            raise QiqcError(
                f"{self.path}, from line {lines[0]}: a cell holds half of a character. Export it again."
            ) from None
        for column in columns.values():
            too_long = pc.index(pc.greater(pc.utf8_length(column), MAX_CHARACTERS), True).as_py()
            if too_long >= 0:
                raise QiqcError(
                    f"{self.path}, line {lines[too_long]}: a cell is over {MAX_CHARACTERS:,} characters. Shorten it."
                )
        names = {role: self.cells[i].strip() for role, i in self.columns.items()}
        return Block(names, pa.table(columns | {"line": np.array(lines, np.int64)}))

    def _holds_data(self, row: list[str], line: int) -> bool:
        if self.width == 1 and len(row) == 1:
            return True  # a quoted empty text, unlike an empty line
        if not "".join(row).strip() or row[: self.width] == self.cells:  # joined files repeat the header
            return False
        if len(row) < self.width or "".join(row[self.width :]).strip():
            remedy = (
                "Add the missing cells."
                if len(row) < self.width
                else "Put quotes around a text that holds the separator."
            )
            raise QiqcError(f"{self.path}, line {line}: {len(row)} cells under a header of {self.width}. {remedy}")
        return True
