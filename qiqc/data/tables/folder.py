"""A folder with a folder for each class, and a file for each text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from qiqc.core.errors import QiqcError
from qiqc.data.tables.encoding import find_encoding
from qiqc.data.tables.names import listed
from qiqc.data.tables.table import MAX_CHARACTERS, Cells, NumberedRow, Table
from qiqc.data.tables.text_file import read_pieces

NOT_TEXTS = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx", ".zip", ".pdf", ".docx", ".jpg", ".jpeg", ".png")
LITTER = ("__MACOSX", "Thumbs.db", "desktop.ini")
SPLITS = {"train", "test"}
NOT_CLASSES = {"unlabelled", "unlabeled", "unsup"}


def files_in(folder: Path) -> list[Path]:
    """Every file under a folder, in a fixed order, without hidden ones."""

    def is_hidden(file: Path) -> bool:
        return any(part.startswith(".") or part in LITTER for part in file.relative_to(folder).parts)

    # The first level is listed by itself, so that a class's folder may be a link.
    found = [file for entry in folder.iterdir() for file in (entry.rglob("*") if entry.is_dir() else [entry])]
    return sorted(file for file in found if file.is_file() and not is_hidden(file))


class FolderTable(Table):
    """A text's id is its path in the folder, and its line is its number. Without subfolders there are no labels."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path)
        self.encoding = encoding
        files = [file.relative_to(path) for file in files_in(path)]
        in_classes = [file for file in files if len(file.parts) > 1]
        self.files = in_classes or files
        if not self.files:
            raise QiqcError(f"{path} has no files. Name a table, or a folder that has a folder for each class.")
        if other := next((file for file in self.files if file.suffix.lower() in NOT_TEXTS), None):
            raise QiqcError(
                f"{path} is a folder, and {other} in it is not one plain text. Name a table, "
                "or a folder that has a folder of text files for each class."
            )
        if {file.parts[0].lower() for file in in_classes} >= SPLITS:
            raise QiqcError(f"{path} holds the folders train and test, which are not classes. Name one of them.")
        if in_classes and len(in_classes) < len(files):
            outside = [file.name for file in files if len(file.parts) == 1]
            self.note(f"passed over {len(outside):,} file(s) outside the classes' folders ({listed(outside[:3])}).")
        self.name_columns(["id", "text", "label"] if in_classes else ["id", "text"])

    def _cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        return self._in_blocks(self._rows(), positions)

    def _rows(self) -> Iterator[NumberedRow]:
        guessed: Counter[str] = Counter()
        for number, file in enumerate(self.files, 1):
            encoding = self.encoding or find_encoding(self.path / file)
            if not self.encoding and not encoding.startswith("utf"):
                guessed[encoding] += 1
            label = "" if file.parts[0].lower() in NOT_CLASSES else file.parts[0]
            yield number, [file.as_posix(), _text_of(self.path / file, encoding), label]
        for encoding, count in guessed.items():
            self.note(f"{count:,} file(s) are not UTF-8, and were read as {encoding}. --encoding names another.")


def _text_of(file: Path, encoding: str) -> str:
    text = ""
    for piece in read_pieces(file, encoding):
        text += piece
        if len(text) > MAX_CHARACTERS:
            raise QiqcError(f"{file} is over {MAX_CHARACTERS:,} characters. Shorten it.")
    return text.rstrip("\r\n")
