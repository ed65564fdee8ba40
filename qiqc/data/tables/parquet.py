"""Parquet files. A row's line is its number, counted from 1."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from qiqc.core.compressed import BUFFER, open_bytes
from qiqc.core.errors import QiqcError
from qiqc.data.tables.annotations import cell_of
from qiqc.data.tables.table import BLOCK_CHARACTERS, BLOCK_ROWS, Cells, Table

# Repeated texts take little room in the file, so its sizes can understate a batch by far.
MAX_BATCH_ROWS = BLOCK_ROWS // 4


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._opened() as file:
            self.schema = file.schema_arrow
        if len(set(self.schema.names)) < len(self.schema):
            raise QiqcError(f"{path}: two columns have the same name. Rename one of them.")
        self.name_columns(self.schema.names)
        for name, field in zip(self.names, self.schema, strict=True):
            if pa.types.is_integer(field.type):
                self.integer_columns[name] = pa.uint64() if field.type == pa.uint64() else pa.int64()
            if pa.types.is_nested(field.type):
                self.list_columns.add(name)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow.parquet as pq

        try:
            with open_bytes(self.path) as stream:
                try:
                    yield pq.ParquetFile(stream, buffer_size=BUFFER, pre_buffer=False)
                except OSError as error:  # Arrow reports damaged data this way.
                    raise pa.ArrowInvalid(str(error)) from None
        except pa.ArrowException as error:
            cause = str(error).strip()[:200]
            raise QiqcError(f"{self.path} cannot be read as Parquet: {cause} Export it again.") from None

    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        stored_names = [self.schema.names[position] for position in positions]
        line = 1
        for batch in self._batches(stored_names):
            yield range(line, line + len(batch)), [_as_strings(batch[name]) for name in stored_names]
            line += len(batch)

    def stored_blocks(self) -> Iterator[pa.Table]:
        yield pa.Table.from_batches([], self.schema)
        yield from (pa.Table.from_batches([batch]) for batch in self._batches(self.schema.names))

    def _batches(self, stored_names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with self._opened() as file:
            for group in range(file.num_row_groups):
                sizes = file.metadata.row_group(group)
                fitting_rows = BLOCK_CHARACTERS * sizes.num_rows // max(sizes.total_byte_size, 1)
                batch_rows = min(max(fitting_rows, 1), MAX_BATCH_ROWS)
                yield from file.iter_batches(batch_rows, [group], stored_names, use_threads=False)


def _as_strings(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.string()).fill_null("")
    try:
        return pa.array(map(cell_of, column.to_pylist()), pa.string())
    except UnicodeError:  # The column holds pictures or other bytes that are not text.
        return pa.repeat("", len(column))
