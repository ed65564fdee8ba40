"""Turn whatever a Python caller passes as texts into columns of strings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError


def text_columns(texts: Any, names: Sequence[str] | None = None) -> list[pa.ChunkedArray]:
    """One column for each text of a row. None and NaN are empty texts.

    Args:
        texts: Any iterable of strings or, for several texts to a row, a DataFrame or an iterable of tuples.
        names: The columns that a trained model reads. They are picked from a DataFrame that has them all.
    """
    if isinstance(texts, str | bytes):
        raise QiqcError("Give a list of texts, not one string: predict([text]).")
    if isinstance(texts, Mapping):
        raise QiqcError("Give a list of texts, or a DataFrame, not a dict: its keys would be taken for the texts.")
    if isinstance(texts, pa.Table):
        texts = texts.to_pandas()
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        texts = texts.to_pylist()
    if names and hasattr(texts, "columns") and set(names) <= set(map(str, texts.columns)):
        by_name = {str(name): name for name in texts.columns}
        columns = [texts[by_name[name]] for name in names]
    else:
        columns = _split_rows(texts)
    if names and len(columns) != len(names):
        if not len(columns[0]):
            return [_as_strings([])] * len(names)
        raise QiqcError(
            f"The model reads {len(names)} text(s) in each row ({', '.join(names)}), and was given {len(columns)}."
        )
    return list(map(_as_strings, columns))


def _split_rows(texts: Any) -> list[Any]:
    if getattr(texts, "ndim", 1) == 2:
        return list(np.asarray(texts, object).T)
    try:
        rows = list(texts)
    except TypeError:
        raise QiqcError(f"Give a list of texts, not {type(texts).__name__}.") from None
    if not rows or not isinstance(rows[0], tuple | list):
        return [rows]
    if not rows[0] or any(not isinstance(row, tuple | list) or len(row) != len(rows[0]) for row in rows):
        raise QiqcError("Each row must hold the same number of texts. Give each text as one string, not as words.")
    return list(zip(*rows, strict=True))


def _as_strings(cells: Any) -> pa.ChunkedArray:
    strings = [cell if isinstance(cell, str) else _as_string(cell) for cell in cells]
    try:
        return pa.chunked_array([strings], pa.string())
    except UnicodeError as error:
        raise QiqcError(f"A text holds half of a character ({error}). Decode it again.") from None


def _as_string(value: object) -> str:
    import pandas as pd

    if value is not None and (isinstance(value, bytes) or not pd.api.types.is_scalar(value)):
        raise QiqcError(f"Each text must be a string, not {type(value).__name__}: {value!r:.60}.")
    return "" if pd.isna(value) else str(value)
