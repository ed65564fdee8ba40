"""A column of any Arrow type, in the forms that JSON, CSV and a worksheet can hold."""

import base64
import datetime
import json
import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

LIST_SEPARATOR = ","
JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def json_values(column: pa.ChunkedArray) -> list[Any]:
    """The cells as JSON has them. Dates are in ISO 8601, bytes are in Base64, and NaN and infinity are null."""
    if pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64())
        return pc.if_else(pc.is_finite(numbers), numbers, None).to_pylist()
    if pa.types.is_string(column.type) or pa.types.is_integer(column.type):
        return column.to_pylist()
    values = column.to_pylist()
    if getattr(column.type, "extension_name", None) == "arrow.json":
        values = [None if cell is None else json.loads(cell) for cell in values]
    return list(map(_json_value, values))


def _json_value(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case list() | tuple():
            return list(map(_json_value, value))
        case dict():
            return {key: _json_value(item) for key, item in value.items()}
        case bytes():
            return base64.b64encode(value).decode()
        case datetime.date() | datetime.time():
            return value.isoformat()
    return str(value)


def flat_column(column: pa.ChunkedArray, joins_lists: bool) -> pa.ChunkedArray:
    """The `column` with a text, a number, a truth value or a date in each cell.

    With `joins_lists`, a list becomes its items with commas between them. Any other structure becomes JSON text.
    """
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if _is_flat(column.type):
        return column
    if joins_lists and pa.types.is_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), LIST_SEPARATOR)
    cells = [value if isinstance(value, str | None) else JSON.encode(value) for value in json_values(column)]
    return pa.chunked_array([cells], pa.string())


def _is_flat(kind: pa.DataType) -> bool:
    if pa.types.is_timestamp(kind):
        return kind.tz is None  # A worksheet has no time zones.
    types = pa.types
    checks = types.is_string, types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_date
    return any(check(kind) for check in checks)
