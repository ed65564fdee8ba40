"""Write what a search found as a config file, and never over a file that is the user's own."""

import json
from pathlib import Path
from typing import Any

from qiqc.commands.search.results import SearchResult
from qiqc.core.config import AUTO, Dotted
from qiqc.core.digests import digest_of
from qiqc.core.errors import QiqcError
from qiqc.core.files import open_descriptor, replacing


def check_replaceable(path: Path) -> None:
    """A file may be replaced only if it is just as a search wrote it, which its first line can prove."""
    if not path.is_file() or open_descriptor(path) is not None or not path.stat().st_size:
        return
    first_line, _, body = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    if first_line != _signature(body):
        raise QiqcError(
            f"{path} was not written by `qiqc search`, or has been edited since, and would be lost. "
            "Name another file with --out: finished trials are kept."
        )


def write_config(result: SearchResult, chosen: Dotted) -> None:
    """The user's `chosen` settings, and each winner's. A winner that did not prove itself is commented out."""
    sections: dict[str, list[str]] = {}
    for name, value in chosen.items():
        section, _, key = name.partition(".")
        sections.setdefault(section, []).append(_assignment(key, value))
    for found in result.models:
        prefix = "" if found.verdict == "better" else "# "
        lines = sections.setdefault(found.model, [])
        lines.append(f"# {found.conclusion}")
        lines += [prefix + _assignment(key, value) for key, value in found.best.settings.items()]

    usage = "\n".join(f"# {line}" for line in result.next_command.splitlines())
    blocks = ["\n".join([f"[{section}]", *lines]) for section, lines in sections.items()]
    body = "\n\n".join([usage, *blocks]) + "\n"
    check_replaceable(result.out)  # The file may have appeared during the search.
    with replacing(result.out) as temporary:
        temporary.write_text(f"{_signature(body)}\n{body}", encoding="utf-8", errors="replace")


def _signature(body: str) -> str:
    return f"# Written by `qiqc search` ({digest_of(body)}). The next search replaces this file, unless you edit it."


def _assignment(key: str, value: Any) -> str:
    return f"{key} = {_as_toml(value)}"


def _as_toml(value: Any) -> str:
    """JSON spells strings, numbers, booleans and lists as TOML does."""
    if isinstance(value, dict):
        return "{ " + ", ".join(_assignment(_as_toml(key), each) for key, each in value.items()) + " }"
    return json.dumps(AUTO if value is None else value, ensure_ascii=False)
