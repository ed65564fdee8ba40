"""Files with a text to a line: a plain list, and fastText's format, which adds words such as `__label__spam`."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from qiqc.data.tables.annotations import cell_of
from qiqc.data.tables.table import Cells, Table
from qiqc.data.tables.text_file import plain_lines, read_pieces

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext(first_line: str) -> bool:
    """A comma straight after the label shows a CSV file whose labels merely keep the prefix."""
    label = FASTTEXT_LABEL.search(first_line)
    return label is not None and not re.search("[,;]", label[1])


class ListOfTexts(Table):
    """Every line is a text, as on standard input."""

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path)
        self.encoding = encoding
        self.has_header = False
        self.names = ["1"]
        self.first_row = next(((number, [line]) for number, line in self._lines() if line.strip()), (1, [""]))

    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        return self._in_blocks(((number, self._split(line)) for number, line in self._lines()), positions)

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = plain_lines(read_pieces(self.path, self.encoding), self.path)
        return enumerate(itertools.chain.from_iterable(lines), 1)

    def _split(self, line: str) -> list[str]:
        return [line]


class FastTextTable(ListOfTexts):
    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path, encoding)
        self.has_header = True
        self.name_columns(["text", "label"])

    def _split(self, line: str) -> list[str]:
        labels = FASTTEXT_LABEL.findall(line)
        label = cell_of(labels) if len(labels) > 1 else "".join(labels)
        return [FASTTEXT_LABEL.sub("", line).strip(), label]
