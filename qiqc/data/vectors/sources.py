"""Which vector files a command means."""

from pathlib import Path

from pydantic import field_serializer

from qiqc.core.compressed import MEMBERS_LISTED, archive_members
from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.core.settings import VectorSettings
from qiqc.data.vectors.lookalikes import refuse_false_archive

# The names that --vectors accepts for the Quora competition's files, and where each is in its archive.
COMPETITION = {
    "glove": "glove.840B.300d/glove.840B.300d.txt",
    "paragram": "paragram_300_sl999/paragram_300_sl999.txt",
    "wiki-news": "wiki-news-300d-1M/wiki-news-300d-1M.vec",
    "google-news": "GoogleNews-vectors-negative300/GoogleNews-vectors-negative300.bin",
}
COMPETITION_NAMES = ", ".join(COMPETITION)
CHECKPOINT_PREFIX = "hf:"
NO_VECTORS = "none"


class Source(Record):
    """One vector file, or one pretrained encoder to derive vectors from."""

    name: str
    path: Path | None = None  # None for an encoder, whose name is CHECKPOINT_PREFIX and its id or folder
    member: str | None = None  # the file inside a zip archive
    weight: float = 1.0  # among several sources

    @property
    def checkpoint(self) -> str | None:
        """The encoder's Hugging Face id or folder. It is None for a file."""
        return None if self.path else self.name.removeprefix(CHECKPOINT_PREFIX)

    @field_serializer("path", when_used="json-unless-none")
    def _absolute(self, path: Path) -> str:
        """A stored run must find its vectors from any working folder."""
        return str(path.absolute())

    def __str__(self) -> str:
        if self.member:
            return f"{self.path}:{self.member}"
        return str(self.path or self.name)


def names_a_file(choice: str) -> bool:
    """Whether a value of --vectors is a path."""
    return choice not in (*COMPETITION, NO_VECTORS) and not choice.startswith(CHECKPOINT_PREFIX)


def find_sources(chosen: tuple[str, ...], data: Path | None, settings: VectorSettings) -> list[Source]:
    """The sources that a command will read.

    Args:
        chosen: The values of --vectors. If there are none, those of `settings.prefer` that `data` holds are taken.
        data: The competition's folder, if there is one.
        settings: The preferred files, and the weights of the chosen ones.
    """
    if chosen == (NO_VECTORS,):
        return []
    if NO_VECTORS in chosen:
        raise QiqcError("--vectors none cannot be combined with other vectors. Drop one or the other.")
    if not chosen:
        preferred = [_in_data_folder(name, data, weight) for name, weight in settings.prefer.items()]
        return [source for source in preferred if source]
    weights = settings.weights or (1.0,) * len(chosen)
    if len(weights) != len(chosen):
        raise QiqcError(f"vectors.weights has {len(weights)} weight(s) for {len(chosen)} --vectors. Give one each.")
    return [_chosen_source(choice, data, weight) for choice, weight in zip(chosen, weights, strict=True)]


def _chosen_source(choice: str, data: Path | None, weight: float) -> Source:
    if choice.startswith(CHECKPOINT_PREFIX):
        return Source(name=choice, weight=weight)
    if names_a_file(choice):
        return _at_path(choice, weight)
    source = _in_data_folder(choice, data, weight)
    if not source:
        raise QiqcError(
            f"--vectors {choice}: {COMPETITION[choice]} is in neither embeddings.zip nor embeddings/ of "
            f"{data or 'a data folder'}. Name the folder with --data, or give the file's path."
        )
    return source


def _at_path(choice: str, weight: float) -> Source:
    """The `choice` is a file, a zip archive, or `archive.zip:MEMBER`."""
    archive, colon, member = choice.partition(".zip:")
    path = Path(f"{archive}.zip" if colon else choice)
    if not path.is_file():
        raise QiqcError(f"--vectors {choice}: no such file. Give a path, none, hf:MODEL or one of {COMPETITION_NAMES}.")
    if path.suffix.lower() != ".zip":
        return Source(name=path.name, path=path, weight=weight)

    members = _members(path)
    if not member:
        member = members[0] if len(members) == 1 else _competition_member(members, "glove") or ""
    if member not in members:
        listed = ", ".join(members[:MEMBERS_LISTED]) or "nothing"
        raise QiqcError(f"{path} holds {listed}. Choose with --vectors {path}:MEMBER.")
    return Source(name=Path(member).name, path=path, member=member, weight=weight)


def _in_data_folder(name: str, data: Path | None, weight: float) -> Source | None:
    """One of the competition's files, unpacked in `embeddings/` or still in `embeddings.zip`."""
    if name not in COMPETITION:
        raise QiqcError(f"vectors.prefer names {name}, which is not one of {COMPETITION_NAMES}.")
    if data is None:
        return None
    relative = Path(COMPETITION[name])
    for path in (data / "embeddings" / relative, data / "embeddings" / relative.name):
        if path.is_file():
            return Source(name=relative.name, path=path, weight=weight)
    archive = data / "embeddings.zip"
    if not archive.is_file():
        return None
    member = _competition_member(_members(archive), name)
    return Source(name=relative.name, path=archive, member=member, weight=weight) if member else None


def _members(archive: Path) -> list[str]:
    refuse_false_archive(archive)
    return archive_members(archive)


def _competition_member(members: list[str], name: str) -> str | None:
    file_name = Path(COMPETITION[name]).name
    return next((member for member in members if Path(member).name == file_name), None)
