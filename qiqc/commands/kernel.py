"""Generate a Kaggle kernel: the package as one ASCII script, and its metadata."""

import json
import re
from pathlib import Path
from string import Template
from typing import Any

from qiqc import __version__
from qiqc.commands.request import Request
from qiqc.core.settings import PACKAGE, Settings, flatten
from qiqc.core.errors import QiqcError
from qiqc.core.files import replacing
from qiqc.data.inputs import SLUG
from qiqc.data.vectors.sources import COMPETITION

MAX_BYTES = 1_000_000
BUDGETS = {True: "110m", False: "340m"}  # inside the limits of 2 hours with a GPU and 6 without
SCRIPT = Template('''\
"""A Kaggle kernel that qiqc $version generated. To change it, run `qiqc kernel` again.

It unpacks the package below into a scratch folder, and runs it with these arguments.
"""

import os
import sys
import tempfile
from pathlib import Path

ARGUMENTS = $arguments

SOURCES = {
$sources}


def main():
    # Whatever lies in the working folder is saved as the kernel's output, and /kaggle/temp is not.
    temp = "/kaggle/temp" if "KAGGLE_KERNEL_RUN_TYPE" in os.environ and os.access("/kaggle", os.W_OK) else None
    if temp:
        os.makedirs(temp, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="qiqc-", dir=temp) as scratch:
        for name, source in SOURCES.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_text(source, encoding="utf-8")
        sys.path.insert(0, scratch)
        from qiqc import main
        from qiqc.data.inputs import default_folder

        main("run", "--data", default_folder(on_kaggle=True), "--work", Path(scratch, "artifacts"), *ARGUMENTS)


if __name__ == "__main__":
    main()
''')


def write_kernel(owner: str, gpu: bool, options: dict[str, Any]) -> dict[str, Any]:
    request = Request.from_options(options)
    settings = request.settings()
    _check_rules(settings, options["vectors"] or [])
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", owner, re.ASCII):
        raise QiqcError(f"--owner {owner}: give your Kaggle user name, as in kaggle.com/NAME.")
    words = re.findall("[a-z0-9]+", Path(request.config or "default").stem.lower())
    slug = options["slug"] or "-".join(["qiqc", *words])[:50].rstrip("-")
    if not re.fullmatch(r"(?=.{5,50}$)[a-z0-9]+(-[a-z0-9]+)*", slug):
        raise QiqcError(f"--slug {slug}: use 5 to 50 lower-case letters, digits and single hyphens.")

    script = SCRIPT.substitute(
        version=__version__, arguments=_arguments(settings, request.vectors, gpu), sources=_sources()
    )
    assert len(script) < MAX_BYTES
    metadata = {
        "id": f"{owner}/{slug}",
        "title": slug,
        "code_file": "kernel.py",
        "language": "python",
        "kernel_type": "script",
        "is_private": True,
        "enable_gpu": gpu,
        "enable_internet": False,  # left out, it would be on
        "competition_sources": [SLUG],
    } | ({"machine_shape": "NvidiaTeslaT4"} if gpu else {})
    out = options["out"]
    paths = {"script": out / "kernel.py", "metadata": out / "kernel-metadata.json"}
    if paths["script"].is_file() and not paths["script"].read_bytes().startswith(script[:28].encode()):
        raise QiqcError(f"{paths['script']} was not written by qiqc and would be lost. Name another folder with --out.")
    for path, text in zip(paths.values(), (script, json.dumps(metadata, indent=2) + "\n"), strict=True):
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="ascii")
    written = {name: str(path) for name, path in paths.items()}
    return {"id": metadata["id"], "out": str(out), "bytes": len(script), **written}


def _check_rules(settings: Settings, vectors: list[str]) -> None:
    outside = [f"--vectors {name}" for name in vectors if name not in (*COMPETITION, "none")]
    if "encoder" in (*settings.train.models, settings.train.teacher):
        outside.append("A pretrained encoder")
    if outside:
        raise QiqcError(
            f"{outside[0]} is outside the competition's rules, which allow no internet and no outside data. "
            f"Use rcnn, dcnn or linear, with the vectors {', '.join(COMPETITION)} or none."
        )


def _arguments(settings: Settings, vectors: list[str], gpu: bool) -> str:
    chosen = flatten(settings.model_dump(mode="json", exclude_defaults=True))
    if not settings.train.time_budget:  # then the budget is only a guard, and adds no seeds
        chosen |= {"train.time_budget": BUDGETS[gpu], "train.seeds": settings.train.seeds or 1}
    pairs = [("--set", f"{key}={_toml(value)}") for key, value in chosen.items()]
    pairs += [("--vectors", name) for name in vectors]
    return "[\n" + "".join(f"    {option!a}, {value!a},\n" for option, value in pairs) + "]"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _sources() -> str:
    """Each module as a string to a line, so that the kernel can still be read."""
    entries = []
    for path in sorted(PACKAGE.rglob("*.py")):
        lines = "".join(f"        {line!a}\n" for line in path.read_text(encoding="utf-8").splitlines(keepends=True))
        entries.append(f"    {path.relative_to(PACKAGE.parent).as_posix()!a}: (\n{lines}    ),\n")
    return "".join(entries)
