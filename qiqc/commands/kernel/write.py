"""Generate a Kaggle kernel: one script, and the metadata that attaches its data."""

import os
import re
from pathlib import Path

from qiqc.commands.kernel.folder import METADATA_FILE, SCRIPT_FILE, Metadata, write_folder
from qiqc.commands.kernel.job import CHECKPOINT, NAME, Job
from qiqc.commands.kernel.script import script_for
from qiqc.commands.request import Request
from qiqc.core.config import Dotted, Settings, config_path
from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.data.inputs import SLUG as QUORA

GPU_MACHINE = "NvidiaTeslaT4"
SHORTEST_SLUG = 5
LONGEST_SLUG = 50
# A kernel that overruns its competition's limit gets no score, while one that stops early only loses members.
# So where the limit is unknown, the guard is the one for Quora's 2 hours with a GPU.
GUARD_MINUTES = 110
QUORA_CPU_GUARD_MINUTES = 340  # of its 6 hours
SEEDS = 3  # of named models, as far as the time allows; more would use up the owner's quota for nothing


class KernelResult(Record):
    id: str
    out: str
    bytes: int
    script: str
    metadata: str
    competition: str
    guard_minutes: int | None  # None if the user gave a time budget


def write_kernel(job: Job, request: Request, *, owner: str, slug: str | None, gpu: bool, out: Path) -> KernelResult:
    """Write the script and its metadata.

    Args:
        job: The competition, the attachments and the names of files in them.
        request: The preset or config file, and the options that change it. They become the job's settings.
        owner: The Kaggle user who will push the kernel.
        slug: The kernel's name. By default it is made of the competition's and the config's.
        gpu: Whether to ask for a machine with GPUs.
        out: The folder to write.
    """
    settings = request.settings()
    guard_minutes = None if settings.train.time_budget else _guard_minutes(job.competition, gpu)
    job = job.replace(settings=_kernel_settings(settings, guard_minutes))
    job.check()

    slug = slug or _default_slug(job.competition, request.config)
    _check_id(owner, slug)
    metadata = Metadata(
        id=f"{owner}/{slug}",
        title=slug,
        enable_gpu=gpu,
        machine_shape=GPU_MACHINE if gpu else None,
        competition_sources=[job.competition],
        dataset_sources=job.datasets,
        model_sources=job.models,
    )
    inputs = [config_path(request.config)] if request.config else []
    write_folder(out, script_for(job), metadata, inputs)
    return KernelResult(
        id=metadata.id,
        out=str(out),
        bytes=(out / SCRIPT_FILE).stat().st_size,
        script=str(out / SCRIPT_FILE),
        metadata=str(out / METADATA_FILE),
        competition=job.competition,
        guard_minutes=guard_minutes,
    )


def _guard_minutes(competition: str, gpu: bool) -> int:
    return QUORA_CPU_GUARD_MINUTES if competition == QUORA and not gpu else GUARD_MINUTES


def _kernel_settings(settings: Settings, guard_minutes: int | None) -> Dotted:
    chosen: Dotted = settings.chosen() | {"train.offline": True}
    if os.path.isabs(chosen.get(CHECKPOINT, "")):
        # Of a folder on this machine, only the name helps to find its copy.
        chosen[CHECKPOINT] = Path(chosen[CHECKPOINT]).name
    if guard_minutes:
        chosen["train.time_budget"] = f"{guard_minutes}m"
        chosen["train.seeds"] = settings.train.seeds or (SEEDS if settings.train.models else 1)
    return chosen


def _default_slug(competition: str, config: str | None) -> str:
    """`qiqc-COMPETITION-CONFIG`. A long competition's name is cut first, so that two configs make two kernels."""
    recipe = _hyphenated(Path(config or "default").stem)
    room = 0 if competition == QUORA else max(0, LONGEST_SLUG - len(f"qiqc--{recipe}"))
    return _hyphenated(f"qiqc {competition[:room]} {recipe}")[:LONGEST_SLUG].rstrip("-")


def _hyphenated(name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", name.lower()))


def _check_id(owner: str, slug: str) -> None:
    if not re.fullmatch(NAME, owner):
        raise QiqcError(f"--owner {owner}: give your Kaggle user name, as in kaggle.com/NAME.")
    if slug != _hyphenated(slug) or not SHORTEST_SLUG <= len(slug) <= LONGEST_SLUG:
        raise QiqcError(
            f"--slug {slug}: use {SHORTEST_SLUG} to {LONGEST_SLUG} lower-case letters, digits and single hyphens."
        )
