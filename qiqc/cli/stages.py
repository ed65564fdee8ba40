"""The commands of the five stages, and `run`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from qiqc.cli import stage_views
from qiqc.cli.options import (
    DEFAULT_WORK,
    AsJson,
    Data,
    Machines,
    NewName,
    OperatingPoint,
    RunName,
    Training,
    Vectors,
    Work,
    option,
)
from qiqc.cli.printing import show

if TYPE_CHECKING:
    from qiqc.commands.request import Request
    from qiqc.commands.stages import Goal


@dataclass(frozen=True)
class Submission:
    out: Annotated[Path, option("--out", "FILE", "Where to write the submission.", True)] = Path("submission.csv")
    probabilities: Annotated[
        Path | None, option("--probabilities", "FILE", "Also write each test row's id and probabilities.")
    ] = None


@dataclass(frozen=True)
class Reporting:
    work: Work = DEFAULT_WORK
    as_json: AsJson = False


def run(
    submission: Submission,
    data: Data,
    training: Training,
    machines: Machines,
    point: OperatingPoint,
    reporting: Reporting,
    vectors: Vectors = None,
    name: NewName = None,
) -> None:
    """All five stages, from this command's options alone."""
    _advance("run", data.request(training, point, vectors=vectors), reporting, machines, submission, new_name=name)


def prepare(data: Data, reporting: Reporting) -> None:
    """Read the tables into tokens, targets and folds."""
    _advance("prepare", data.request(), reporting)


def embed(data: Data, reporting: Reporting, vectors: Vectors = None) -> None:
    """Find each word's vector, and report the coverage."""
    _advance("embed", data.request(vectors=vectors), reporting)


def train(
    data: Data,
    training: Training,
    machines: Machines,
    reporting: Reporting,
    vectors: Vectors = None,
    name: NewName = None,
) -> None:
    """Train the models, and blend them."""
    _advance("train", data.request(training, vectors=vectors), reporting, machines, new_name=name)


def tune_threshold(
    point: OperatingPoint,
    data: Data,
    training: Training,
    machines: Machines,
    reporting: Reporting,
    vectors: Vectors = None,
    run: RunName = None,
    name: NewName = None,
) -> None:
    """Choose the threshold on the validation rows, and score it."""
    _advance(
        "threshold", data.request(training, point, vectors=vectors), reporting, machines, run_name=run, new_name=name
    )


def submit(
    submission: Submission,
    data: Data,
    training: Training,
    machines: Machines,
    point: OperatingPoint,
    reporting: Reporting,
    vectors: Vectors = None,
    run: RunName = None,
    name: NewName = None,
) -> None:
    """Write the test table's predictions."""
    _advance("submit", data.request(training, point, vectors=vectors), reporting, machines, submission, run, name)


def _advance(
    goal: "Goal",
    request: "Request",
    reporting: Reporting,
    machines: Machines | None = None,
    submission: Submission | None = None,
    run_name: str | None = None,
    new_name: str | None = None,
) -> None:
    from qiqc.commands.stages import Outputs, advance
    from qiqc.pipeline.ensemble import Resources

    outputs = Outputs(submission.out, submission.probabilities) if submission else Outputs()
    resources = Resources(machines.jobs, machines.cluster) if machines else Resources()
    result = advance(
        goal, request, reporting.work, outputs=outputs, resources=resources, run_name=run_name, new_name=new_name
    )
    show(result, stage_views.stages, reporting.as_json, outputs.files().values())
