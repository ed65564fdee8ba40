"""Which vector files a command means."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qiqc.core.cache import digest_of
from qiqc.core.settings import Settings, VectorSettings
from qiqc.core.errors import QiqcError
from qiqc.core.files import archive_members

COMPETITION = {
    "glove": "glove.840B.300d/glove.840B.300d.txt",
    "paragram": "paragram_300_sl999/paragram_300_sl999.txt",
    "wiki-news": "wiki-news-300d-1M/wiki-news-300d-1M.vec",
    "google-news": "GoogleNews-vectors-negative300/GoogleNews-vectors-negative300.bin",
}
CHECKPOINT_PREFIX = "hf:"


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None  # None for a checkpoint, which `name` names
    member: str | None = None
    weight: float = 1.0

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"path": self.path and str(self.path.absolute())}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Source":
        return cls(fields["name"], fields["path"] and Path(fields["path"]), fields["member"], fields["weight"])

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path or self.name)


def names_a_file(choice: str) -> bool:
    return choice not in (*COMPETITION, "none") and not choice.startswith(CHECKPOINT_PREFIX)


def sources_for(chosen: tuple[str, ...], data: Path | None, settings: Settings) -> list[Source]:
    """A student with no other vectors takes them from its teacher's checkpoint, which is at hand already."""
    found = find_sources(chosen, data, settings.vectors)
    if found or chosen or settings.train.teacher != "encoder":
        return found
    return [Source(CHECKPOINT_PREFIX + settings.encoder.checkpoint, None)]


def find_sources(chosen: tuple[str, ...], data: Path | None, settings: VectorSettings) -> list[Source]:
    """What `--vectors` names or, without it, those of `vectors.prefer` that the data folder holds."""
    if chosen == ("none",):
        return []
    if "none" in chosen:
        raise QiqcError("--vectors none cannot be combined with other vectors. Drop one or the other.")
    if not chosen:
        present = (_in_data(name, data, weight) for name, weight in settings.prefer.items())
        return [source for source in present if source]
    weights = settings.weights or (1.0,) * len(chosen)
    if len(weights) != len(chosen):
        raise QiqcError(f"vectors.weights has {len(weights)} weight(s) for {len(chosen)} --vectors. Give one each.")
    return [_named(choice, data, weight) for choice, weight in zip(chosen, weights, strict=True)]


def _named(choice: str, data: Path | None, weight: float) -> Source:
    if choice.startswith(CHECKPOINT_PREFIX):
        return Source(choice, None, None, weight)
    if choice in COMPETITION:
        if source := _in_data(choice, data, weight):
            return source
        raise QiqcError(
            f"--vectors {choice}: {COMPETITION[choice]} is in neither embeddings.zip nor embeddings/ of "
            f"{data or 'a data folder'}. Name the folder with --data, or give the file's path."
        )
    archive, separator, member = choice.partition(".zip:")
    path = Path(archive + ".zip" if separator else choice)
    if not path.is_file():
        raise QiqcError(
            f"--vectors {choice}: no such file. Give a path, none, hf:MODEL or one of {', '.join(COMPETITION)}."
        )
    if path.suffix.lower() != ".zip":
        return Source(path.name, path, None, weight)
    members = archive_members(path)
    member = member or _member(members, "glove") or (members[0] if len(members) == 1 else "")
    if member not in members:
        raise QiqcError(f"{path} holds {', '.join(members[:8]) or 'nothing'}. Choose with --vectors {path}:MEMBER.")
    return Source(Path(member).name, path, member, weight)


def _member(members: list[str], name: str) -> str | None:
    return next((member for member in members if Path(member).name == Path(COMPETITION[name]).name), None)


def _in_data(name: str, data: Path | None, weight: float) -> Source | None:
    if name not in COMPETITION:
        raise QiqcError(f"vectors.prefer names {name}, which is not one of {', '.join(COMPETITION)}.")
    if data is None:
        return None
    relative = Path(COMPETITION[name])
    for path in data / "embeddings" / relative, data / "embeddings" / relative.name:
        if path.is_file():
            return Source(relative.name, path, None, weight)
    archive = data / "embeddings.zip"
    member = _member(archive_members(archive), name) if archive.is_file() else None
    return Source(relative.name, archive, member, weight) if member else None


def source_digest(source: Source, digest: Callable[[Path], str]) -> str:
    if source.path:
        return digest_of([digest(source.path), source.member])
    from qiqc.models.checkpoint import locate

    return digest_of([digest(path) for path in locate(source.name.removeprefix(CHECKPOINT_PREFIX))])
