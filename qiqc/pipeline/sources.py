"""The files behind a stage's inputs, and their digests."""

from collections.abc import Iterable
from pathlib import Path

from qiqc.core.cache import InputFiles
from qiqc.core.digests import digest_of
from qiqc.data.tables.read import files_of
from qiqc.data.vectors.sources import CHECKPOINT_PREFIX, Source
from qiqc.models.checkpoint import locate


def checkpoint_source(name: str) -> Source:
    return Source(name=CHECKPOINT_PREFIX + name, path=None)


def source_files(sources: Iterable[Source]) -> list[Path]:
    """A checkpoint that is not on this machine yet is downloaded."""
    files = []
    for source in sources:
        files += [source.path] if source.path else locate(source.name.removeprefix(CHECKPOINT_PREFIX))
    return files


def source_digest(source: Source, files: InputFiles) -> str:
    digests = [files.digests[path] for path in source_files([source])]
    return digest_of([*digests, source.member] if source.path else digests)


def table_files(tables: Iterable[Path]) -> list[Path]:
    return [file for table in tables for file in files_of(table)]


def table_digest(table: Path, files: InputFiles) -> str:
    if table.is_file():
        return files.digests[table]
    # In a folder of classes, the files' names are the labels and the ids.
    return digest_of({file.relative_to(table).as_posix(): files.digests[file] for file in files_of(table)})
