"""Name rows and columns in a message."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

LISTED_LINES = 5
LISTED_NAMES = 12


def where(path: Path, lines: pa.ChunkedArray, faulty: np.ndarray) -> str:
    """The file and the first lines of some of its rows. `faulty` is a mask, or the rows' positions."""
    found = lines.to_numpy()[faulty]
    listed = ", ".join(map(str, found[:LISTED_LINES]))
    more = f" and {len(found) - LISTED_LINES:,} more" if len(found) > LISTED_LINES else ""
    return f"{path}, line {listed}{more}"


def quoted(names: Sequence[str]) -> str:
    """The first of these names or labels, each in quotes."""
    more = f" and {len(names) - LISTED_NAMES:,} more" if len(names) > LISTED_NAMES else ""
    return ", ".join(map(repr, names[:LISTED_NAMES])) + more
