"""Fuzz the readers of tables, vectors, configs and search spaces: only QiqcError may come out.

pip install atheris
python -m scripts.checks.fuzz -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["qiqc"]):
    from qiqc.core.config import read_config
    from qiqc.core.errors import QiqcError
    from qiqc.core.settings import DataSettings
    from qiqc.data.contents import read_contents
    from qiqc.data.vectors.sources import Source
    from qiqc.data.vectors.stream import read_vectors
    from qiqc.models.kinds import settings_from
    from qiqc.pipeline.search.space import read_space

# A file's name and how it starts, so that the noise gets past the first checks.
TARGETS = [
    ("t.csv", b""),
    ("t.csv", b"id,text,label\n"),
    ("t.csv", b"text\tlabel\n"),
    ("t.csv", "text;label\n".encode("utf-16")),
    ("t.jsonl", b'{"text": "a", "label": 1}\n'),
    ("t.csv", b"text,label\nthe tea is warm,0\nthe road is long,1\n"),
    ("t.json", b'[["the tea is warm", "a"], ["the road is long", "b"], ['),
    ("t.txt", b"__label__a the tea is warm\n"),
    ("t.csv.gz", b"\x1f\x8b\x08"),
    ("t.zip", b"PK"),
    ("t.parquet", b"PAR1"),
    ("v.txt", b""),
    ("v.txt", b"a 1 2\n"),
    ("v.txt", b"2 2\n"),
    ("config.toml", b""),
    ("config.toml", b"[train]\nmodels = ["),
    ("config.toml", b"[train]\nrequired_models = "),
    ("config.toml", b"[rcnn-a]\nvector_mix = ["),
    ("config.toml", b"[rcnn-a]\nadversarial = "),
    ("config.toml", b"[rcnn"),
    ("space.toml", b""),
    ("space.toml", b"epochs = ["),
    ("space.toml", b"dropout = { low = 0, high = "),
    ("space.toml", b"[rcnn]\ncontext = "),
]


def read(noise):
    name, start = TARGETS[sum(noise[:1]) % len(TARGETS)]
    path = Path(scratch, name)
    path.write_bytes(start + noise[1:])
    try:
        if name.startswith("t"):
            read_contents({"train": path}, DataSettings(), metric=None)
        elif name == "config.toml":
            settings_from(read_config(str(path)))
        elif name == "space.toml":
            read_space(path, "rcnn", ["rcnn"])
        else:
            read_vectors(Source(name=name, path=path), lambda words: list(range(len(words))))
    except QiqcError:
        pass


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        atheris.Setup(sys.argv, read)
        atheris.Fuzz()
