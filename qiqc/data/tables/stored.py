"""Give each column of a JSON file or a workbook the one Arrow type that holds all its values."""

import datetime
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from qiqc.data.tables.annotations import cell_of
from qiqc.data.tables.table import BLOCK_ROWS, whole_characters

MAX_EXACT_FLOAT = 2**53
MAX_INT64 = 2**63 - 1
PLAIN_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    float: pa.float64(),
    datetime.datetime: pa.timestamp("us"),
    datetime.date: pa.date32(),
}
SMALL_INTEGER = pa.int32()  # This marks an integer that a float holds exactly. It is stored as int64 or float64.
STRINGS = pa.list_(pa.string())


def typed_blocks(
    names: Sequence[str], read_rows: Callable[[], Iterable[Sequence[Any]]], mixed: pa.DataType
) -> Iterator[pa.Table]:
    """The rows in blocks that all have one schema. The first block is empty.

    Args:
        names: Of the columns.
        read_rows: Gives each row's values, with None for a missing one. It is called twice.
        mixed: The type of a column whose values have no other in common: `pa.string()` or `pa.json_()`.
    """
    found: list[set[pa.DataType | None]] = [set() for _ in names]
    for row in read_rows():
        for types, value in zip(found, row, strict=True):
            if value is not None:
                types.add(_type_of(value))
    common = [_common_type(types) or mixed for types in found]

    yield pa.table([_column([], kind) for kind in common], names=names)
    for block in itertools.batched(read_rows(), BLOCK_ROWS):
        columns = zip(zip(*block, strict=True), common, strict=True)
        yield pa.table([_column(values, kind) for values, kind in columns], names=names)


def _type_of(value: Any) -> pa.DataType | None:
    if type(value) is int and abs(value) <= MAX_INT64:
        return SMALL_INTEGER if abs(value) <= MAX_EXACT_FLOAT else pa.int64()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return STRINGS
    return PLAIN_TYPES.get(type(value))


def _common_type(types: set[pa.DataType | None]) -> pa.DataType | None:
    if not types:
        return pa.string()
    if types <= {SMALL_INTEGER, pa.int64()}:
        return pa.int64()
    if types == {SMALL_INTEGER, pa.float64()}:
        return pa.float64()
    return next(iter(types)) if len(types) == 1 else None


def _column(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    def spelt(value: Any) -> Any:
        if value is None:
            return None
        if kind == pa.json_():
            return whole_characters(json.dumps(value, ensure_ascii=False))
        if kind == STRINGS:
            return list(map(whole_characters, value))
        return whole_characters(cell_of(value)) if kind == pa.string() else value

    return pa.array(list(map(spelt, values)), kind)
