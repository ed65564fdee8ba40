"""Recognise the files that people mistake for word vectors, and say what to use instead."""

import re
from pathlib import Path

from qiqc.core.errors import QiqcError

START_BYTES = 512
FASTTEXT_MAGIC = rb"\xba\x16\x4f\x2f"
OLD_FASTTEXT_SETTINGS = rb"..\0\0.\0\0\0..\0\0"  # the dimension, window and epochs, as 32-bit integers

# Each entry is a pattern for a file's first bytes, and the rest of the message.
OTHER_CONTENT = {
    rb"(?i:\s*<(?:!doctype html|html[ >]))": "a web page. Open its address in a browser, and download the file itself",
    FASTTEXT_MAGIC + b"|" + OLD_FASTTEXT_SETTINGS: "a fastText model. Use the .vec file that is published beside it",
    rb"\x80[\x02-\x05]": (
        "a Python pickle, as gensim's save() writes. qiqc never opens one, because that could run any code. "
        "Write the vectors with gensim's save_word2vec_format()"
    ),
    rb"\x93NUMPY": "a NumPy array, which holds no words. Write the vectors as text, one word to a line",
}
COMPRESSED_CONTENT = {
    rb"PK\x03\x04": "a zip archive. Unpack it, or add .zip to its name",
    rb"[^\n]{257}ustar[ \0]": "a tar archive. Unpack it first",
}


def refuse_lookalike(name: str, start: bytes) -> None:
    """Raise if `start`, the first bytes of the file called `name` after decompression, is of another known kind."""
    _refuse(name, start, OTHER_CONTENT | COMPRESSED_CONTENT)


def refuse_false_archive(path: Path) -> None:
    """Raise if `path` is named as a zip archive but is of another known kind. Unzipping would call it damaged."""
    with path.open("rb") as file:
        _refuse(str(path), file.read(START_BYTES), OTHER_CONTENT)


def _refuse(name: str, start: bytes, kinds: dict[bytes, str]) -> None:
    for pattern, description in kinds.items():
        if re.match(pattern, start, re.DOTALL):
            raise QiqcError(f"{name} is not a vector file. It is {description}.")
