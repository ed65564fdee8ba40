"""fastText's format: a text to a line, among words such as `__label__spam`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from qiqc.data.tables.annotations import cell_of
from qiqc.data.tables.table import Cells, NumberedRow, Table
from qiqc.data.tables.text_file import read_lines

LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext(first_line: str) -> bool:
    """A comma straight after the label shows a CSV file whose labels merely keep the prefix."""
    label = LABEL.search(first_line)
    return label is not None and not re.search("[,;]", label[1])


class FastTextTable(Table):
    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path)
        self.encoding = encoding
        self.name_columns(["text", "label"])

    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        return self._in_blocks(self._rows(), positions)

    def _rows(self) -> Iterator[NumberedRow]:
        for number, line in enumerate(read_lines(self.path, self.encoding), 1):
            labels = LABEL.findall(line)
            label = cell_of(labels) if len(labels) > 1 else "".join(labels)
            yield number, [LABEL.sub("", line).strip(), label]
