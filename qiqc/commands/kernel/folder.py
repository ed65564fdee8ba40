"""A kernel's folder. Its two files are replaced only while they are as qiqc left them."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import pydantic

from qiqc.commands.kernel.script import OPENING, check_size
from qiqc.core.digests import digest_of
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs, replacing
from qiqc.core.records import Record

SCRIPT_FILE = "kernel.py"
METADATA_FILE = "kernel-metadata.json"
# Kaggle defines the metadata's fields, so the script's last line vouches for both files.
DIGESTS_LINE = "# Digests of the lines above and of the metadata: {script} {metadata}\n"
DIGESTS_PATTERN = re.compile(DIGESTS_LINE.format(script=r"(?P<script>\w+)", metadata=r"(?P<metadata>\w+)"))


class Metadata(Record):
    """kernel-metadata.json, as `kaggle kernels push` reads it."""

    model_config = pydantic.ConfigDict(extra="forbid")

    id: str  # OWNER/SLUG
    title: str  # The client warns unless it spells the slug.
    code_file: Literal["kernel.py"] = "kernel.py"
    language: Literal["python"] = "python"
    kernel_type: Literal["script"] = "script"
    is_private: Literal[True] = True
    enable_gpu: bool
    enable_internet: Literal[False] = False  # Left out, it would be on.
    machine_shape: str | None = None
    competition_sources: list[str]
    dataset_sources: list[str] = []
    model_sources: list[str] = []


def write_folder(folder: Path, script: str, metadata: Metadata, inputs: Iterable[Path]) -> None:
    """Write both files, or neither if one of them would replace the user's work or one of `inputs`."""
    metadata_text = metadata.model_dump_json(indent=2, exclude_none=True) + "\n"
    script_text = script + DIGESTS_LINE.format(script=digest_of(script), metadata=digest_of(metadata_text))
    check_size(script_text)

    texts = {folder / SCRIPT_FILE: script_text, folder / METADATA_FILE: metadata_text}
    check_outputs({path.name: path for path in texts}, inputs)
    unchanged = _unchanged_files(folder)
    for path in texts:
        if path.exists() and path.name not in unchanged:
            raise QiqcError(
                f"{path} was not written by qiqc, or has been edited since, and would be lost. "
                "Move it away, or name another folder with --out."
            )
    for path, text in texts.items():
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="ascii", newline="\n")


def _unchanged_files(folder: Path) -> set[str]:
    """The names of the folder's files that qiqc wrote, and that nobody has edited."""
    script = _text_of(folder / SCRIPT_FILE)
    metadata = _text_of(folder / METADATA_FILE)
    unchanged = set()
    if digests := DIGESTS_PATTERN.search(script):
        if digest_of(script.replace(digests[0], "")) == digests["script"]:
            unchanged.add(SCRIPT_FILE)
        if digest_of(metadata) == digests["metadata"]:
            unchanged.add(METADATA_FILE)
    elif script.startswith(OPENING) and "\nSOURCES = {\n" in script:
        # Version 0.1.0 wrote no digests, and attached nothing.
        unchanged.add(SCRIPT_FILE)
        with contextlib.suppress(pydantic.ValidationError):
            fields = Metadata.model_validate_json(metadata)
            if not (fields.dataset_sources or fields.model_sources):
                unchanged.add(METADATA_FILE)
    return unchanged


def _text_of(path: Path) -> str:
    return path.read_text(encoding="ascii", errors="replace") if path.is_file() else ""
