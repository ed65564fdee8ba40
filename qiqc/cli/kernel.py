"""The `kernel` command."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from qiqc.cli.options import AsJson, Configuration, Data, OperatingPoint, Reading, Tables, Targets, Training, option
from qiqc.cli.printing import Lines, show

if TYPE_CHECKING:
    from qiqc.commands.kernel.job import Job
    from qiqc.commands.kernel.write import KernelResult


@dataclass(frozen=True)
class Kernel:
    owner: Annotated[str, option("--owner", "USER", "Your Kaggle user name.")]
    gpu: Annotated[bool, option("--gpu/--cpu", None, "The machine to ask Kaggle for.", show_default=True)] = False
    out: Annotated[Path, option("--out", "DIR", "The folder to write.", show_default=True)] = Path("kernel")
    slug: Annotated[str | None, option("--slug", "NAME", "The kernel's name.")] = None


@dataclass(frozen=True)
class KaggleFiles:
    """What the kernel reads. These are names on Kaggle, and never paths on this machine."""

    competition: Annotated[
        str | None, option("--competition", "SLUG", "As in kaggle.com/competitions/SLUG. Default: Quora's.")
    ] = None
    attach_dataset: Annotated[
        list[str] | None,
        option("--attach-dataset", "OWNER/SLUG", "A Kaggle dataset with an encoder, vectors or a table. Repeatable."),
    ] = None
    attach_model: Annotated[
        list[str] | None,
        option("--attach-model", "ADDRESS", "A Kaggle model, as OWNER/MODEL/FRAMEWORK/VARIATION/VERSION. Repeatable."),
    ] = None
    train: Annotated[
        str | None, option("--train", "NAME", "The labelled table, in the competition's data or an attachment.")
    ] = None
    test: Annotated[str | None, option("--test", "NAME", "The table to write a submission for, likewise.")] = None
    extra_train: Annotated[
        list[str] | None, option("--extra-train", "NAME", "More labelled rows, likewise. Repeatable.")
    ] = None
    valid: Annotated[str | None, option("--valid", "NAME", "The table to validate on, likewise.")] = None
    unlabelled: Annotated[str | None, option("--unlabelled", "NAME", "More texts for a teacher, likewise.")] = None
    vectors: Annotated[
        list[str] | None,
        option("--vectors", "NAME", "One of Quora's sets, an attached file, hf:NAME or none. Repeatable."),
    ] = None

    def job(self) -> "Job":
        from qiqc.commands.kernel.job import Job
        from qiqc.data.inputs import SLUG

        single = {"--train": self.train, "--test": self.test, "--valid": self.valid, "--unlabelled": self.unlabelled}
        tables = [(its_option, name) for its_option, name in single.items() if name is not None]
        tables += [("--extra-train", name) for name in self.extra_train or []]
        return Job(
            competition=SLUG if self.competition is None else self.competition.lower(),
            datasets=list(dict.fromkeys(self.attach_dataset or [])),
            models=list(dict.fromkeys(self.attach_model or [])),
            tables=tables,
            vectors=self.vectors or [],
        )


def kernel(
    chosen: Kernel,
    files: KaggleFiles,
    reading: Reading,
    targets: Targets,
    configuration: Configuration,
    training: Training,
    point: OperatingPoint,
    as_json: AsJson = False,
) -> None:
    """Write a Kaggle kernel: one script and its metadata."""
    from qiqc.commands.kernel.write import write_kernel

    request = Data(Tables(), reading, targets, configuration).request(training, point)
    result = write_kernel(files.job(), request, owner=chosen.owner, slug=chosen.slug, gpu=chosen.gpu, out=chosen.out)
    show(result, _written, as_json)


def _written(result: "KernelResult") -> Lines:
    yield f"{result.script} ({result.bytes:,} bytes) and {result.metadata}: kernel {result.id} for {result.competition}"
    if result.guard_minutes:
        yield (
            f"Training is cut short if the kernel would take over {result.guard_minutes} minutes. "
            "For another limit, give --time-budget."
        )
    yield f"Next: kaggle kernels push -p {shlex.quote(result.out)}"
