"""What this machine will use, what data it finds, and what is wrong."""

import importlib.util
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from qiqc.commands.request import Request
from qiqc.core import machine
from qiqc.core.cache import library_versions
from qiqc.core.errors import QiqcError
from qiqc.data.tables.read import read_blocks
from qiqc.data.vectors.sources import sources_for
from qiqc.data.vectors.stream import first_words
from qiqc.pipeline.workers import default_jobs
from qiqc.stages.prepare import wanted_columns

EXTRAS = {"encoder": ("tokenizers", "safetensors", "huggingface_hub"), "cluster": ("distributed",)}
LOW_DISK = 2e9


def examine(options: dict[str, Any]) -> dict[str, Any]:
    problems: list[str] = []
    notes: list[str] = []

    @contextmanager
    def noting() -> Iterator[None]:
        try:
            yield
        except (QiqcError, OSError, ImportError) as error:
            problems.append(str(error))

    request = Request.from_options(options)
    inputs, settings = request.inputs(), request.settings()
    work = options["work"].absolute()
    nearest = next(path for path in (work, *work.parents) if path.exists())
    facts: dict[str, Any] = {
        "cores": machine.cores(),
        "memory": machine.memory(),
        "free_disk": shutil.disk_usage(nearest).free,
        "bfloat16": machine.has_bfloat16(),
        "jobs": default_jobs(),
        "gpus": [],
        "cudnn": None,
        "precision": "nothing",
    }
    with noting():
        from qiqc.models.nn.network import describe_devices

        facts |= describe_devices(settings.train.precision)
    if machine.gpus() and not facts["gpus"]:
        problems.append("There is an NVIDIA GPU, but TensorFlow cannot use it. Run: pip install 'tensorflow[and-cuda]'")
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        problems.append(f"{work} cannot be written. Name another folder with --work.")
    if facts["free_disk"] < LOW_DISK:
        notes.append("Under 2 GB of disk is free, and the competition's artifacts take about 1 GB.")

    tables, vectors = {}, []
    if not request.paths and inputs.folder and not inputs.folder.exists():
        notes.append("There is no input/ folder. Name data with --data or --train, or try `qiqc run --demo`.")
    else:
        with noting():
            tables = inputs.tables()
    for name in tables.keys() - {"sample_submission"}:
        with noting():
            for _ in read_blocks(tables[name], wanted_columns(name, tables, settings.data), settings.data.encoding):
                pass
    with noting():
        for source in sources_for(inputs.vectors, inputs.folder, settings):
            vectors.append(str(source))
            if source.path:
                first_words(source, 100)
    return {
        "versions": {"python": platform.python_version()} | library_versions(),
        "machine": facts,
        "extras": {extra: all(map(importlib.util.find_spec, modules)) for extra, modules in EXTRAS.items()},
        "tables": {name: str(path) for name, path in tables.items()},
        "vectors": vectors,
        "notes": notes,
        "problems": problems,
    }
