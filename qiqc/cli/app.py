"""The commands: the only place that prints results or exits. Heavy imports wait until one runs."""

import errno
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from qiqc import __version__
from qiqc.cli import options as o
from qiqc.cli import views
from qiqc.core.errors import QiqcError, WorkerLost
from qiqc.core.progress import show_progress

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
ModelFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A folder that `qiqc export` wrote.")]


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  qiqc {line}" for line in lines)


def show(result: views.Result, view: Callable[[views.Result], views.Lines], options: dict[str, Any]) -> None:
    typer.echo(json.dumps(result) if options["json"] else "\n".join(view(result)))


def advance(stage: str, options: dict[str, Any]) -> None:
    from qiqc.commands import stages as commands

    show(commands.advance(stage, options), views.stages, options)


def print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qiqc {__version__}")
        raise typer.Exit


@app.callback(
    epilog=examples(
        "run --demo",
        "run --data input --model rcnn",
        "run --train comments.csv && qiqc export --out model",
        'predict model --text "Why is the sky blue?"',
    )
)
def root(
    version: Annotated[bool, typer.Option("--version", callback=print_version, help="Print the version.")] = False,
) -> None:
    """From a table of short texts to a classifier and a Kaggle submission.

    Each stage runs whatever is missing before it, caches its result, and picks up the last command's options.
    """


@app.command(
    epilog=examples(
        "run --demo", "run --data input --config competition --time-budget 110m", "run --train comments.csv"
    )
)
@o.takes(o.SUBMIT)
def run(**options: Any) -> None:
    """All five stages, from this command's options alone."""
    advance("run", options)


@app.command(epilog=examples("prepare --data input --folds 5", "prepare --train mail.xlsx --text-column Body"))
@o.takes(o.PREPARE)
def prepare(**options: Any) -> None:
    """Read the tables into tokens, labels and folds."""
    advance("prepare", options)


@app.command(epilog=examples("embed --vectors glove --vectors paragram", "embed --vectors cc.de.300.vec.gz"))
@o.takes(o.EMBED)
def embed(**options: Any) -> None:
    """Find each word's vector, and report the coverage."""
    advance("embed", options)


@app.command(epilog=examples("train --model dcnn --epochs 2", "train --model rcnn --model linear --folds 5 --seeds 2"))
@o.takes(o.TRAIN)
def train(**options: Any) -> None:
    """Train the models, and blend them."""
    advance("train", options)


@app.command(epilog=examples("tune-threshold", "tune-threshold --min-precision 0.9"))
@o.takes(o.THRESHOLD, o.RUN_NAME)
def tune_threshold(**options: Any) -> None:
    """Choose the threshold on the validation rows, and score it."""
    advance("threshold", options)


@app.command(epilog=examples("submit --out submission.csv --probabilities scores.csv", "submit --run 3fa9c2d1"))
@o.takes(o.SUBMIT, o.RUN_NAME)
def submit(**options: Any) -> None:
    """Write the test table's predictions."""
    advance("submit", options)


@app.command(epilog=examples("export --out model"))
@o.takes([o.option("out", Path, "DIR", "The folder to write.", Path("model"))], o.RUN_NAME, o.WORK)
def export(**options: Any) -> None:
    """Write the trained model as one self-contained folder."""
    from qiqc.commands import stages as commands

    show(commands.export(options), views.export, options)


@app.command(
    epilog=examples(
        "predict model new.csv --out scored.csv", 'predict model --text "Is this spam?"', "predict model < lines.txt"
    )
)
@o.takes(
    [
        o.option("text", list[str], "TEXT", "Score this text, not a file. Repeatable."),
        o.option("out", Path, "FILE", ".csv, .tsv, .jsonl, .parquet or .xlsx. Default: CSV on standard output."),
        o.flag("with_text", "Copy each text into the output."),
        o.flag("json", "Print a JSON object for each row or, with --out, one for the file."),
    ],
    o.COLUMNS,
)
def predict(
    model: ModelFolder,
    file: Annotated[
        Path | None, typer.Argument(help="A table of texts. Default: one text to a line of standard input.")
    ] = None,
    **options: Any,
) -> None:
    """Label new texts with an exported model."""
    from qiqc.commands.predict import predict_to

    rows = predict_to(sys.stdout, model, file, options)
    if options["out"]:
        show({"rows": rows, "out": str(options["out"])}, views.predict, options)


@app.command(epilog=examples('explain model --text "Why are cyclists so smug?"'))
@o.takes([o.option("label", str, "LABEL", "The class to explain. Default: the positive or the predicted one.")], o.JSON)
def explain(
    model: ModelFolder, text: Annotated[str, typer.Option("--text", help="The text to explain.")], **options: Any
) -> None:
    """Show each word's contribution to a prediction."""
    from qiqc.inference.folder import load

    show(load(model).explain(text, options["label"]), views.explanation, options)


@app.command(epilog=examples("report --out report.html --terms groups.txt", "report --suspects relabel.csv"))
@o.takes(
    [
        o.option("out", Path, "FILE", "The page to write. Default: report.html, unless --suspects is given alone."),
        o.option("suspects", Path, "FILE", "Write the rows whose label the model most strongly disputes."),
        o.option("terms", Path, "FILE", "Terms to give false-positive rates for, one to a line."),
    ],
    o.RUN_NAME,
    o.WORK,
)
def report(**options: Any) -> None:
    """Write a page on what the model learned."""
    from qiqc.commands import stages as commands

    show(commands.report(options), views.report, options)


@app.command(epilog=examples("compare"))
@o.takes(o.WORK)
def compare(**options: Any) -> None:
    """Set the trained runs side by side."""
    from qiqc.commands import stages as commands

    show(commands.compare(options), views.comparison, options)


@app.command(epilog=examples("kernel --config competition --owner YOUR_KAGGLE_NAME --gpu --out kernel"))
@o.takes(
    [
        o.option("out", Path, "DIR", "The folder to write.", Path("kernel")),
        o.option("slug", str, "NAME", "The kernel's name."),
    ],
    o.SETTINGS,
    o.RECIPE,
    [
        o.option("folds", int, "K", "Cross-validate."),
        o.option("vectors", list[str], "NAME", "One of the competition's sets. Repeatable."),
    ],
    o.JSON,
)
def kernel(
    owner: Annotated[str, typer.Option("--owner", metavar="USER", help="Your Kaggle user name.")],
    gpu: Annotated[bool, typer.Option("--gpu/--cpu", help="The machine to ask Kaggle for.")] = False,
    **options: Any,
) -> None:
    """Write a Kaggle kernel: one script and its metadata."""
    from qiqc.commands.kernel import write_kernel

    show(write_kernel(owner, gpu, options), views.kernel, options)


@app.command(epilog=examples("status"))
@o.takes(o.WORK)
def status(**options: Any) -> None:
    """List the artifacts, and the options that the next stage will pick up."""
    from qiqc.commands import stages as commands

    show(commands.status(options), views.status, options)


@app.command(epilog=examples("clean", "clean --keep 3fa9c2d1"))
@o.takes([o.option("keep", list[str], "NAME", "Keep what this run needs. Repeatable.")], o.WORK)
def clean(**options: Any) -> None:
    """Delete the artifacts, and nothing else."""
    from qiqc.commands import stages as commands

    show(commands.clean(options), views.clean, options)


@app.command(epilog=examples("doctor", "doctor --data input"))
@o.takes(o.EMBED)
def doctor(**options: Any) -> None:
    """Say what this machine will use, what data it finds, and what is wrong."""
    from qiqc.commands.doctor import examine

    result = examine(options)
    show(result, views.doctor, options)
    if result["problems"]:
        raise typer.Exit(2)


def fail(status: int, message: str) -> int:
    typer.echo(f"Error: {message}", err=True)
    return status


def status_of(arguments: Sequence[str] | None) -> int:
    """Run a command. 0 is done, 2 the user's input or options, and 1 anything else."""
    show_progress()
    try:
        app(arguments, prog_name="qiqc")
    except SystemExit as exit:
        return int(exit.code or 0)
    except QiqcError as error:
        return fail(2, str(error))
    except WorkerLost as error:
        return fail(1, str(error))
    except MemoryError:
        return fail(1, "out of memory. Use fewer --jobs, or a smaller model.")
    except OSError as error:
        short_write = error.errno is None and "written" in str(error)  # NumPy gives it no error number
        if short_write or error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return fail(1, f"{error}. The disk is full. Free some space and run again: finished stages are kept.")
        return fail(2, f"{error}. Check the path.")
    return 0


def main(*arguments: str | os.PathLike[str]) -> None:
    """Run a command from Python, as in a notebook: `qiqc.main("run", "--demo")`. Raises if it fails."""
    if code := status_of(list(map(str, arguments))):
        raise RuntimeError(f"qiqc {' '.join(map(str, arguments))} ended with status {code}")


def entry_point() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels and ids are in any script, whatever the locale
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    # `timeout` and `docker stop` send this. Unwinding, as after Ctrl-C, removes any half-written file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(status_of(None))
