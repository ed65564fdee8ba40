"""Fuzz the table and vector readers: only QiqcError may come out. Needs `pip install atheris`.

python scripts/fuzz.py -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["qiqc"]):
    from qiqc.core.errors import QiqcError
    from qiqc.data.tables.columns import Wanted
    from qiqc.data.tables.read import read_table
    from qiqc.data.vectors.sources import Source
    from qiqc.data.vectors.stream import read_vectors

# A file's name and how it starts, so that the noise gets past the first checks.
TARGETS = [
    ("t.csv", b""),
    ("t.csv", b"id,text,label\n"),
    ("t.csv", b"text\tlabel\n"),
    ("t.csv", "text;label\n".encode("utf-16")),
    ("t.jsonl", b'{"text": "a", "label": 1}\n'),
    ("t.csv.gz", b"\x1f\x8b\x08"),
    ("t.zip", b"PK"),
    ("t.parquet", b"PAR1"),
    ("v.txt", b""),
    ("v.txt", b"a 1 2\n"),
    ("v.txt", b"2 2\n"),
]


def read(noise):
    name, start = TARGETS[sum(noise[:1]) % len(TARGETS)]
    path = Path(scratch, name)
    path.write_bytes(start + noise[1:])
    try:
        if name.startswith("t"):
            read_table(path, Wanted(("text", "label"), ("id",)))
        else:
            read_vectors(Source(name, path), lambda words: list(range(len(words))))
    except QiqcError:
        pass


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        atheris.Setup(sys.argv, read)
        atheris.Fuzz()
