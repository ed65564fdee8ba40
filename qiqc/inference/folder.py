"""The exported model's folder: JSON and plain arrays, with nothing that runs code on loading.

docs/export.md describes the format. Every later release must open every earlier one.
"""

import hashlib
import json
import os
import shutil
import uuid
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.cache import read_sealed, write_sealed
from qiqc.core.settings import TextSettings
from qiqc.core.errors import QiqcError
from qiqc.inference.model import Member, Model, Pieces, Vocabulary
from qiqc.models.architecture import Architecture
from qiqc.tasks.decision import Blend, Rule

FORMAT = 1
INDEX = "model.json"
AGAIN = "Copy or export it again."


def check_destination(out: Path) -> None:
    """Only an empty folder or an earlier export, with nothing else in it, is ever replaced."""
    if not out.exists():
        return
    index = read_sealed(out / INDEX)
    ours = {INDEX, *index.get("files", ())} if index else set()
    if not out.is_dir() or any(path.name not in ours for path in out.iterdir()):
        raise QiqcError(f"{out} holds something other than an exported model. Name a new or empty folder with --out.")
    if out.samefile(Path.cwd()):
        raise QiqcError("--out is the current folder, which cannot be replaced in one step. Name a folder inside it.")


def save(model: Model, out: Path) -> None:
    check_destination(out)
    out = out.resolve()
    fresh, old = (out.with_name(f".{out.name}.{uuid.uuid4().hex[:8]}") for _ in range(2))
    fresh.mkdir(parents=True)
    try:
        _write(model, fresh)
        if out.exists():
            out.rename(old)
        fresh.rename(out)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(fresh, ignore_errors=True)


def _write(model: Model, folder: Path) -> None:
    from qiqc import __version__

    for i, member in enumerate(model.members):
        np.savez(folder / f"member-{i}.npz", allow_pickle=False, **member.arrays)
    if words := model.vocabulary:
        (folder / "words.json").write_text(json.dumps(words.words))
        np.savez(folder / "words.npz", rows=words.rows, vectors=words.vectors, flagged=words.flagged)
    if pieces := model.pieces:
        (folder / "tokenizer.json").write_text(pieces.tokenizer, encoding="utf-8")
        np.savez(folder / "pieces.npz", vectors=pieces.vectors, max_len=pieces.max_len)
    index = {
        "format": FORMAT,
        "written_by": f"qiqc {__version__}",
        "labels": model.labels,
        "rule": asdict(model.rule),
        "blend": asdict(model.blend),
        "text": model.text.model_dump(),
        "columns": model.columns,
        "members": [
            {"model": m.model, "architecture": m.architecture and m.architecture.model_dump()} for m in model.members
        ],
        "scores": model.scores,
        "settings": model.settings,
        "files": {path.name: _sha256(path) for path in sorted(folder.iterdir())},
    }
    write_sealed(folder / INDEX, index)


def load(folder: str | os.PathLike[str]) -> Model:
    """Open a folder that `qiqc export` wrote."""
    folder = Path(folder)
    if not (folder / INDEX).is_file():
        raise QiqcError(
            f"{folder} is not an exported model: it has no {INDEX}. Make one with `qiqc export --out {folder}`."
        )
    try:
        version = json.loads((folder / INDEX).read_bytes())["format"]
        if version > FORMAT:
            raise QiqcError(
                f"{folder} is in format {version}, and this qiqc reads up to format {FORMAT}. Upgrade qiqc."
            )
        index = read_sealed(folder / INDEX)
        if index is None:
            raise QiqcError(f"{folder / INDEX} is damaged or was edited. {AGAIN}")
        for name, digest in index["files"].items():
            if not (folder / name).is_file() or _sha256(folder / name) != digest:
                raise QiqcError(f"{folder / name} is missing or damaged. {AGAIN}")
        return _read(folder, index)
    except QiqcError:
        raise
    except (ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise QiqcError(f"{folder} is damaged ({type(error).__name__}: {error!s:.100}). {AGAIN}") from None


def _read(folder: Path, index: dict[str, Any]) -> Model:
    def arrays(name: str) -> dict[str, np.ndarray]:
        with np.load(folder / name, allow_pickle=False) as archive:
            return dict(archive)

    members = [
        Member(
            member["model"],
            member["architecture"] and Architecture(**member["architecture"]),
            arrays(f"member-{i}.npz"),
        )
        for i, member in enumerate(index["members"])
    ]
    model = Model(
        index["labels"], TextSettings(**index["text"]), members, Blend(**index["blend"]), Rule(**index["rule"])
    )
    model.columns, model.scores, model.settings = index["columns"], index["scores"], index["settings"]
    if "words.json" in index["files"]:
        words, table = json.loads((folder / "words.json").read_bytes()), arrays("words.npz")
        model.vocabulary = Vocabulary(words, table["rows"], table["vectors"], bool(table["flagged"]))
    if "tokenizer.json" in index["files"]:
        pieces = arrays("pieces.npz")
        model.pieces = Pieces(
            (folder / "tokenizer.json").read_text(encoding="utf-8"), int(pieces["max_len"]), pieces["vectors"]
        )
    return model


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
