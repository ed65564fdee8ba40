"""JSON Lines and JSON arrays, read one record at a time."""

import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.data.tables.annotations import JsonObject, cell_of, flatten
from qiqc.data.tables.names import listed
from qiqc.data.tables.stored import typed_blocks
from qiqc.data.tables.table import Cells, Table, whole_characters
from qiqc.data.tables.text_file import read_pieces

MAX_VALUE_CHARACTERS = 1 << 26
MAX_KEYS = 10_000
MAX_INTEGER = 2**63 - 1
BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
SHAPE = 'Write an object for each row, as in {"text": "...", "label": "..."}.'


class JsonTable(Table):
    """The columns are the keys of all the records. A record that lacks a key has an empty cell there."""

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(path)
        self.encoding = encoding
        types: dict[str, set[type]] = defaultdict(set)
        for line, record in self._records():
            for key, value in record.items():
                is_huge = isinstance(value, int) and abs(value) > MAX_INTEGER
                types[key].add(str if is_huge else type(value))
            if len(types) > MAX_KEYS:
                raise QiqcError(f"{path}, line {line}: there are over {MAX_KEYS:,} different keys. {SHAPE}")
        if not types:
            raise QiqcError(f"{path} is empty. {SHAPE}")
        self.keys = list(types)
        self.name_columns([whole_characters(key) for key in self.keys])
        for name, found in zip(self.names, types.values(), strict=True):
            if found - {type(None)} == {int}:
                self.integer_columns[name] = pa.int64()
            if found & {list, dict}:
                self.list_columns.add(name)

    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        keys = [self.keys[position] for position in positions]
        rows = ((line, [cell_of(record.get(key)) for key in keys]) for line, record in self._records())
        return self._in_blocks(rows, range(len(keys)))

    def stored_blocks(self) -> Iterator[pa.Table]:
        def rows() -> Iterator[list[Any]]:
            return ([record.get(key) for key in self.keys] for _, record in self._records(parse_float=float))

        return typed_blocks(self.names, rows, mixed=pa.json_())

    def _records(self, parse_float: type = str) -> Iterator[tuple[int, JsonObject]]:
        """By default a decimal stays as it was typed."""
        values = iter(_Values(self.path, self.encoding, parse_float))
        first = list(itertools.islice(values, 2))
        if len(first) == 1 and isinstance(first[0][1], dict):
            line, document = first[0]
            first = [(line + number, row) for number, row in enumerate(self._rows_of_document(document))]
        for line, value in itertools.chain(first, values):
            if isinstance(value, dict):
                yield line, flatten(value)
            elif isinstance(value, str):
                yield line, {"text": value}
            elif isinstance(value, list) and isinstance(first[0][1], list):
                yield line, flatten(_record_of(value))
            else:
                raise QiqcError(f"{self.path}, line {line}: not a JSON object. {SHAPE}")

    def _rows_of_document(self, document: JsonObject) -> list[Any]:
        """The rows of a file that is one object: as pandas writes it, or with the rows under one key."""
        values = list(document.values())
        if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
            if all(key.isdigit() for key in values[0]):
                return [{name: column[key] for name, column in document.items()} for key in values[0]]
            return values
        if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
            names = list(map(cell_of, document["columns"]))
            return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in document["data"]]
        lists = [key for key, value in document.items() if isinstance(value, list) and value]
        if "text" in document and "text" not in lists:
            return [document]
        tables = [key for key in lists if isinstance(document[key][0], list | dict)]
        if len(tables) > 1:
            raise QiqcError(f"{self.path}: {listed(tables)} each hold a table. Save the one you want by itself.")
        if tables and "annotations" not in tables:
            return document[tables[0]]
        if len(lists) == len(document) and len(set(map(len, values))) == 1:
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        return [document]


def _record_of(row: list[Any]) -> JsonObject:
    """A row that is a list. Its columns go by number, but an object keeps its keys, as in spaCy's `[text, {...}]`."""
    record: JsonObject = {}
    for number, item in enumerate(row, 1):
        record |= item if isinstance(item, dict) else {str(number): item}
    return record


class _Values:
    """The items of a file's outer array or, without one, the values that follow each other in it."""

    def __init__(self, path: Path, encoding: str, parse_float: type) -> None:
        self.path = path
        self.pieces = read_pieces(path, encoding)
        self.decoder = json.JSONDecoder(parse_float=parse_float)
        self.text = ""
        self.position = 0
        self.line = 1

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        in_array = self._next_character() == "["
        self.position += in_array
        while character := self._next_character():
            if in_array and character == "]":
                self.position += 1
                in_array = False
            else:
                yield self.line, self._value()
        if in_array:
            raise QiqcError(f"{self.path}, line {self.line}: the file ends before its array does. Export it again.")

    def _next_character(self) -> str:
        """Move to the next value and return its first character, or "" at the end of the file."""
        while True:
            gap = BETWEEN_VALUES.match(self.text, self.position)
            assert gap is not None
            self._move_to(gap.end())
            if self.position < len(self.text) or not self._read_more():
                return self.text[self.position : self.position + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = self.decoder.raw_decode(self.text, self.position)
            except json.JSONDecodeError as error:
                # JSON has no line break inside a token, so an error before one is not for want of more text.
                if self.text.find("\n", error.pos) < 0 and self._read_more():
                    continue
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise QiqcError(f"{self.path}, line {self.line}: not valid JSON ({cause}). {SHAPE}") from None
            except (ValueError, RecursionError):
                raise QiqcError(f"{self.path}, line {self.line}: a value is too large. {SHAPE}") from None
            self._move_to(end)
            return value

    def _move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def _read_more(self) -> bool:
        """Double the text in hand, so that a long value is parsed only a few times."""
        pending = len(self.text) - self.position
        if pending > MAX_VALUE_CHARACTERS:
            raise QiqcError(
                f"{self.path}, line {self.line}: one value is over {MAX_VALUE_CHARACTERS:,} characters. {SHAPE}"
            )
        pieces = []
        added = 0
        for piece in self.pieces:
            pieces.append(piece)
            added += len(piece)
            if added > pending:
                break
        if pieces:
            self.text = "".join([self.text[self.position :], *pieces])
            self.position = 0
        return bool(pieces)
