"""The exported model's folder: JSON and plain arrays, with nothing that runs code on loading."""

import hashlib
import json
import os
import shutil
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from qiqc.core.checksummed import read_checksummed, write_checksummed
from qiqc.core.errors import QiqcError
from qiqc.core.files import no_more_readable_than
from qiqc.core.version import VERSION
from qiqc.inference.arrays import read_arrays
from qiqc.inference.index import FORMAT, Index, MemberIndex, read_index
from qiqc.inference.model import Model
from qiqc.inference.vocabulary import Pieces, Vocabulary
from qiqc.models.kind import Member
from qiqc.models.kinds import KINDS, kind_name, kind_of
from qiqc.tasks.catalogue import task_from_json

INDEX = "model.json"
ONNX_INDEX = "labels.json"  # `export --onnx` writes this in its place
MEMBER = "member-{}.npz"
WORDS = "words.json"
WORD_VECTORS = "words.npz"
TOKENIZER = "tokenizer.json"
PIECE_VECTORS = "pieces.npz"
REMEDY = "Copy or export it again."


def load(folder: str | os.PathLike[str], *, mapped: bool = False) -> Model:
    """Open a model.

    Args:
        folder: What `qiqc export` wrote, in this release of qiqc or in any earlier one.
        mapped: Whether to leave the tables of vectors in their files, and read only the rows that texts need. That
            saves memory for a few texts, but the files must not be overwritten while the model is in use.
    """
    folder = Path(folder)
    try:
        return _read(folder, _checked_index(folder), mapped)
    except QiqcError:
        raise
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise QiqcError(f"{folder} is damaged ({type(error).__name__}: {error!s:.100}). {REMEDY}") from None


def _checked_index(folder: Path) -> Index:
    if not (folder / INDEX).is_file():
        if (folder / ONNX_INDEX).is_file():
            raise QiqcError(f"{folder} was written by `export --onnx`, for other programs. Export without --onnx.")
        raise QiqcError(
            f"{folder} is not an exported model: it has no {INDEX}. Make one with `qiqc export --out {folder}`."
        )
    version = json.loads((folder / INDEX).read_bytes())["format"]
    if version > FORMAT:
        raise QiqcError(f"{folder} is in format {version}, and this qiqc reads up to format {FORMAT}. Upgrade qiqc.")
    stored = read_checksummed(folder / INDEX)
    if stored is None:
        raise QiqcError(f"{folder / INDEX} is damaged or was edited. {REMEDY}")
    index = read_index(stored)
    for name, digest in index.files.items():
        if not (folder / name).is_file() or _sha256(folder / name) != digest:
            raise QiqcError(f"{folder / name} is missing or damaged. {REMEDY}")
    return index


def _read(folder: Path, index: Index, mapped: bool) -> Model:
    mapped_names = ["vectors"] if mapped else []
    members = []
    for number, member in enumerate(index.members):
        if kind_name(member.model) not in KINDS:
            raise QiqcError(f"{folder} holds a kind of model, {member.model!r}, that this qiqc lacks. Upgrade qiqc.")
        architecture = kind_of(member.model).architecture(member.architecture)
        members.append(Member(member.model, architecture, read_arrays(folder / MEMBER.format(number))))
    model = Model(task_from_json(index.task), index.text, index.columns, members, index.blend, index.rule)
    model.scores = index.scores
    model.settings = index.settings
    model.run = index.run
    model.trained = index.trained
    if WORDS in index.files:
        words = json.loads((folder / WORDS).read_bytes())
        arrays = read_arrays(folder / WORD_VECTORS, mapped_names)
        flagged = bool(arrays["flagged"])
        model.vocabulary = Vocabulary(words, arrays["rows"], arrays["vectors"], flagged, index.new_words_borrow)
    if TOKENIZER in index.files:
        tokenizer_json = (folder / TOKENIZER).read_text(encoding="utf-8")
        arrays = read_arrays(folder / PIECE_VECTORS, mapped_names)
        model.pieces = Pieces(tokenizer_json, int(arrays["max_len"]), index.text.fields, arrays.get("vectors"))
    return model


def check_destination(out: Path) -> None:
    """Only an empty folder, or an earlier export with nothing else in it, is ever replaced."""
    if not out.exists():
        return
    ours: set[str] = set()
    for name in INDEX, ONNX_INDEX:
        if index := read_checksummed(out / name):
            ours = {name, *index.get("files", ())}
    if not out.is_dir() or any(path.name not in ours for path in out.iterdir()):
        raise QiqcError(f"{out} holds something other than an exported model. Name a new or empty folder with --out.")
    if out.samefile(Path.cwd()):
        raise QiqcError("--out is the current folder, which cannot be replaced in one step. Name a folder inside it.")


def save(model: Model, out: Path) -> None:
    """Write the `model` as the folder `out`."""
    write_folder(out, lambda folder: _write(model, folder))


def write_folder(out: Path, write: Callable[[Path], None]) -> None:
    """Have `write` fill a folder beside `out`, and then move it there."""
    check_destination(out)
    out = out.resolve()
    fresh = out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}")
    former = fresh.with_name(f"{fresh.name}.former")
    try:
        with no_more_readable_than([out]):
            fresh.mkdir(parents=True)
            write(fresh)
        if out.exists():
            out.rename(former)
        fresh.rename(out)
        shutil.rmtree(former, ignore_errors=True)
    finally:
        shutil.rmtree(fresh, ignore_errors=True)


def _write(model: Model, folder: Path) -> None:
    members = []
    for number, member in enumerate(model.members):
        np.savez(folder / MEMBER.format(number), allow_pickle=False, **member.arrays)
        architecture = member.architecture.as_json() if member.architecture else None
        members.append(MemberIndex(model=member.model, architecture=architecture))
    if vocabulary := model.vocabulary:
        (folder / WORDS).write_text(json.dumps(vocabulary.words))
        np.savez(folder / WORD_VECTORS, rows=vocabulary.rows, vectors=vocabulary.vectors, flagged=vocabulary.flagged)
    if pieces := model.pieces:
        (folder / TOKENIZER).write_text(pieces.tokenizer_json, encoding="utf-8")
        vectors = {} if pieces.vectors is None else {"vectors": pieces.vectors}
        np.savez(folder / PIECE_VECTORS, allow_pickle=False, max_len=pieces.max_len, **vectors)
    index = Index(
        written_by=f"qiqc {VERSION}",
        run=model.run,
        trained=model.trained,
        labels=model.labels,
        task=model.task.as_json(),
        rule=model.rule,
        blend=model.blend,
        text=model.rules,
        columns=model.columns,
        members=members,
        new_words_borrow=vocabulary is not None and vocabulary.borrows,
        scores=model.scores,
        settings=model.settings,
        files=digests_in(folder),
    )
    write_checksummed(folder / INDEX, index.as_json())


def digests_in(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file, by its name."""
    return {path.name: _sha256(path) for path in sorted(folder.iterdir())}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
