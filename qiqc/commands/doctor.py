"""`doctor`: what this machine will use, what data it finds, and what is wrong."""

import importlib.util
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qiqc.commands.request import Request
from qiqc.core import machine
from qiqc.core.config import Settings
from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.data.text import TextRules
from qiqc.data.vectors.sources import find_sources
from qiqc.data.vectors.stream import first_words
from qiqc.pipeline.jobs import jobs_that_fit
from qiqc.stages.prepare import check_tables

EXTRAS = {
    "encoder": ("tokenizers", "safetensors", "huggingface_hub"),
    "cluster": ("distributed",),
    "search": ("optuna",),
    "serve": ("fastapi", "uvicorn"),
}
LOW_DISK = 2e9
WORDS_CHECKED = 100


class MachineFacts(Record):
    cores: int
    memory: int
    free_disk: int
    bfloat16: bool
    jobs: int
    gpus: list[str] = []
    cudnn: str | None = None
    precision: str = "nothing"  # of training's large products


class DoctorResult(Record):
    versions: dict[str, str]
    machine: MachineFacts
    extras: dict[str, bool]  # whether each is installed
    tables: dict[str, Path]
    vectors: list[str]
    notes: list[str]
    problems: list[str]


class Findings:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self.problems: list[str] = []

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """A fault in the block is noted, and the examination goes on."""
        try:
            yield
        except (QiqcError, OSError, ImportError) as error:
            self.problems.append(str(error))


def examine(request: Request, work: Path) -> DoctorResult:
    settings = request.settings()
    findings = Findings()
    facts = _examine_machine(settings, work.absolute(), findings)
    tables = _examine_tables(request, settings, findings)
    vectors = _examine_vectors(request, settings, findings)
    return DoctorResult(
        versions={"python": platform.python_version()} | machine.library_versions(),
        machine=facts,
        extras={extra: all(map(importlib.util.find_spec, modules)) for extra, modules in EXTRAS.items()},
        tables=tables,
        vectors=vectors,
        notes=findings.notes,
        problems=findings.problems,
    )


def _examine_machine(settings: Settings, work: Path, findings: Findings) -> MachineFacts:
    nearest = next(path for path in (work, *work.parents) if path.exists())
    facts = MachineFacts(
        cores=machine.cores(),
        memory=machine.memory(),
        free_disk=shutil.disk_usage(nearest).free,
        bfloat16=machine.has_bfloat16(),
        jobs=len(machine.gpus()) or jobs_that_fit(),
    )
    with findings.noting_problems():
        from qiqc.models.nn.devices import describe_devices, take_one_step

        devices = describe_devices(settings.train.precision or "auto")
        facts = facts.replace(gpus=list(devices.gpus), cudnn=devices.cudnn, precision=devices.precision)
        if devices.why_no_gpu:
            findings.problems.append(devices.why_no_gpu)
        take_one_step()
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        findings.problems.append(f"{work} cannot be written. Name another folder with --work.")
    if facts.free_disk < LOW_DISK:
        findings.notes.append("Under 2 GB of disk is free, and the competition's artifacts take about 1 GB.")
    return facts


def _examine_tables(request: Request, settings: Settings, findings: Findings) -> dict[str, Path]:
    inputs = request.inputs()
    tables: dict[str, Path] = {}
    if not request.paths and inputs.folder and not inputs.folder.exists():
        findings.notes.append("There is no input/ folder. Name data with --data or --train, or try `qiqc run --demo`.")
        return tables
    with findings.noting_problems():
        tables = inputs.tables()
        check_tables(tables, settings.data)
    return tables


def _examine_vectors(request: Request, settings: Settings, findings: Findings) -> list[str]:
    names = []
    with findings.noting_problems():
        inputs = request.inputs()
        for source in find_sources(inputs.vectors, inputs.folder, settings.vectors):
            names.append(str(source))
            if source.path:
                first_words(source, WORDS_CHECKED, TextRules())
    return names
