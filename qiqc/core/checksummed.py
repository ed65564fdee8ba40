"""Readable JSON with a checksum, so that damage is never taken for content."""

import json
from collections.abc import Mapping
from pathlib import Path

from qiqc.core.digests import digest_of
from qiqc.core.files import replacing
from qiqc.core.records import Json


def write_checksummed(path: Path, content: Mapping[str, object]) -> None:
    # The checksum must be of what a reader will see, where tuples have become lists.
    as_read = json.loads(json.dumps(content))
    text = json.dumps(as_read | {"checksum": digest_of(as_read)}, indent=1)
    with replacing(path) as temporary:
        temporary.write_text(text)


def read_checksummed(path: Path) -> Json | None:
    """The content, or None if the file is missing or damaged."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    if not isinstance(content, dict):
        return None
    checksum = content.pop("checksum", None)
    return content if checksum == digest_of(content) else None
