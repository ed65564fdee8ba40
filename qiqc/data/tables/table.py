"""What every format gives: named columns of strings, a block of rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.errors import QiqcError
from qiqc.data.tables.names import LINE, distinct_names

MAX_CHARACTERS = 1_000_000  # This is the limit of one cell.
MAX_LINE_CHARACTERS = 8_000_000
BLOCK_ROWS = 4096
BLOCK_CHARACTERS = 1 << 20
LARGE_BLOCK_ROWS = 32_768
LARGE_BLOCK_BYTES = 1 << 23
SAMPLE_ROWS = 2000
SAMPLE_BYTES = 1 << 22

type NumberedRow = tuple[int, list[str]]  # The line on which a row starts, and its cells.
type Cells = tuple[Sequence[int], list[pa.Array]]  # The lines of some rows, and an array of strings for each column.


class Table(ABC):
    """An opened table. Each call of `blocks` or `read` goes through the file again.

    Attributes:
        path: The file or folder.
        names: A distinct name for each column. Without a header they are "1", "2" and so on.
        notices: What was assumed or passed over. The list is complete once the table has been read.
        has_header: Whether the names come from the file.
        first_row: The header or, without one, the first row. Messages quote it.
        integer_columns: The columns that the file itself stores as integers, each with a type that holds them.
        list_columns: The columns that the file stores as lists. Their cells are JSON text.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []
        self.notices: list[str] = []
        self.has_header = True
        self.first_row: NumberedRow = (1, [])
        self.integer_columns: dict[str, pa.DataType] = {}
        self.list_columns: set[str] = set()

    @abstractmethod
    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        """The columns at these positions, in blocks of a bounded size."""

    def name_columns(self, header: Sequence[str], line: int = 1) -> None:
        self.names = distinct_names(header)
        self.first_row = (line, list(header))

    def note(self, message: str) -> None:
        """Add a notice about this table, unless it is there already."""
        notice = f"{self.path.name}: {message}"
        if notice not in self.notices:
            self.notices.append(notice)

    def blocks(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """These columns and `line`, for every row, blank or not. The first block is empty."""
        names = list(dict.fromkeys(names))
        yield pa.schema([*((name, pa.string()) for name in names), (LINE, pa.int64())]).empty_table()
        for lines, columns in self._cells([self.names.index(name) for name in names]):
            for column in columns:
                self._refuse_long_cells(column, lines)
            numbers = np.arange(lines.start, lines.stop) if isinstance(lines, range) else np.array(lines, np.int64)
            yield pa.table([*columns, numbers], names=[*names, LINE])

    def large_blocks(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """As `blocks`, gathered to a size that is stored compactly and scored at full speed. There is at least one."""
        held = []
        rows = 0
        size = 0
        for block in self.blocks(names):
            held.append(block)
            rows += len(block)
            size += block.get_total_buffer_size()
            if rows >= LARGE_BLOCK_ROWS or size >= LARGE_BLOCK_BYTES:
                yield pa.concat_tables(held).combine_chunks()
                held = []
                rows = 0
                size = 0
        if held:
            yield pa.concat_tables(held).combine_chunks()

    def stored_blocks(self) -> Iterator[pa.Table]:
        """Every column of the rows that `blocks` gives, in the types that the file has. The first block is empty."""
        return (block.drop_columns(LINE) for block in self.blocks(self.names))

    def read(self, names: Sequence[str]) -> pa.Table:
        """These columns and `line`, without the rows that are blank in all of them."""
        return pa.concat_tables(map(_without_blank_rows, self.large_blocks(names)))

    @cached_property
    def sample(self) -> pa.Table:
        """Every column of the first rows that are not blank."""
        sample = None
        for block in map(_without_blank_rows, self.blocks(self.names)):
            sample = block if sample is None else pa.concat_tables([sample, block])
            if len(sample) >= SAMPLE_ROWS or sample.nbytes >= SAMPLE_BYTES:
                break
        assert sample is not None
        return sample.slice(0, SAMPLE_ROWS).drop_columns(LINE)

    def _refuse_long_cells(self, column: pa.Array, lines: Sequence[int]) -> None:
        if column.nbytes <= MAX_CHARACTERS:
            return
        row = pc.index(pc.greater(pc.utf8_length(column), MAX_CHARACTERS), True).as_py()
        if row >= 0:
            raise QiqcError(
                f"{self.path}, line {lines[row]}: a cell is over {MAX_CHARACTERS:,} characters. Shorten it."
            )

    def _columns_of(self, rows: list[list[str]], lines: Sequence[int], positions: Iterable[int]) -> Cells:
        """Turn rows into columns."""
        try:
            return lines, [pa.array(list(map(itemgetter(position), rows)), pa.string()) for position in positions]
        except UnicodeError:
            # JSON and Excel can spell half of an emoji, as when a tweet was cut short. UTF-8 cannot.
            self.note("half of a character was read as \ufffd.")
            mended = [[whole_characters(cell) for cell in row] for row in rows]
            return self._columns_of(mended, lines, positions)

    def _in_blocks(self, numbered_rows: Iterable[NumberedRow], positions: Sequence[int]) -> Iterator[Cells]:
        """Gather single rows into blocks of columns."""
        rows: list[list[str]] = []
        lines: list[int] = []
        characters = 0
        for line, row in numbered_rows:
            rows.append(row)
            lines.append(line)
            characters += sum(map(len, row))
            if len(rows) >= BLOCK_ROWS or characters >= BLOCK_CHARACTERS:
                yield self._columns_of(rows, lines, positions)
                rows = []
                lines = []
                characters = 0
        if rows:
            yield self._columns_of(rows, lines, positions)


def whole_characters(text: str) -> str:
    """Join each pair of UTF-16 surrogates into its character, and replace one that stands alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _without_blank_rows(block: pa.Table) -> pa.Table:
    blank = None
    for column in block.drop_columns(LINE).columns:
        blank_here = pc.or_(pc.equal(column, ""), pc.utf8_is_space(column))
        blank = blank_here if blank is None else pc.and_(blank, blank_here)
        if not pc.any(blank).as_py():
            return block
    return block if blank is None else block.filter(pc.invert(blank))
