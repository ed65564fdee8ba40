"""The options that several commands share. A stage takes those of every stage before it."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Command = Callable[..., None]


def option(name: str, kind: Any, metavar: str | None, text: str, default: Any = None) -> inspect.Parameter:
    flag = Option("--" + name.replace("_", "-"), metavar=metavar, help=text, show_default=bool(default))
    annotation = Annotated[kind if default is not None else kind | None, flag]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def flag(name: str, text: str) -> inspect.Parameter:
    return option(name, bool, None, text, False)


JSON = [flag("json", "Print the result as JSON.")]
WORK = [option("work", Path, "DIR", "Where the artifacts are kept.", Path("artifacts")), *JSON]
SETTINGS = [
    option("config", str, "NAME_OR_FILE", "A preset (rcnn, dcnn, competition, distilled, smoke, ...) or a TOML file."),
    option("set", list[str], "SECTION.KEY=VALUE", "Change one setting. Repeatable."),
]
COLUMNS = [
    option("text_column", str, "NAME", "The column of texts, if its name is not a usual one."),
    option("id_column", str, "NAME", "The column of ids, likewise."),
    option("encoding", str, "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252."),
]
PREPARE = [
    option("data", Path, "DIR", "Holds train.csv and maybe test.csv and embeddings.zip. Default: input/."),
    option("train", Path, "FILE", "The labelled table: CSV, TSV, JSON Lines, Parquet or xlsx."),
    option("test", Path, "FILE", "The table to write a submission for."),
    option("valid", Path, "FILE", "Validate on this table, not on a part of the training table."),
    option("extra_train", Path, "FILE", "More labelled rows, trained on and never validated on."),
    option("unlabelled", Path, "FILE", "More texts for a teacher to label (--config distilled)."),
    flag("demo", "Use a small synthetic sample."),
    option("label_column", str, "NAME", "The column of labels, if its name is not a usual one."),
    *COLUMNS,
    option("positive_label", str, "LABEL", "Of two classes, the one to detect. Default: yes, or the rarer."),
    option("folds", int, "K", "Cross-validate; 1 is a holdout. Default: 4 under 20,000 rows, else 1."),
    *SETTINGS,
    *WORK,
]
EMBED = [
    *PREPARE,
    option(
        "vectors", list[str], "FILE", "A file, glove, paragram, wiki-news, google-news, hf:MODEL or none. Repeatable."
    ),
]
RECIPE = [
    option("model", list[str], "NAME", "rcnn, dcnn, linear or encoder. Repeat it to blend. Default: rcnn and linear."),
    option("epochs", int, "N", "Passes over the data. Default: from the number of rows."),
    option("seed", int, "N", "Seeds the training, and leaves the folds as they are."),
    option("seeds", int, "N", "Train each network this many times on each fold."),
    option("time_budget", str, "TIME", "Train as many members as fit in, say, 110m, and finish within it."),
]
TRAIN = [
    *EMBED,
    *RECIPE,
    option("jobs", int, "N", "Members to train at a time. Default: one for each GPU, or 1."),
    option("cluster", str, "ADDRESS", "Train the members on a Dask cluster."),
]
THRESHOLD = [
    *TRAIN,
    option("min_precision", float, "P", "The most recall at this precision."),
    option("min_recall", float, "R", "The most precision at this recall."),
]
RUN_NAME = [option("run", str, "NAME", "A run that `qiqc compare` lists. Default: the last command's.")]
SUBMIT = [
    option("out", Path, "FILE", "Where to write the submission.", Path("submission.csv")),
    option("probabilities", Path, "FILE", "Also write each test row's id and probability."),
    *THRESHOLD,
]


def takes(*groups: list[inspect.Parameter]) -> Callable[[Command], Command]:
    """Show Typer these options in place of the command's `**options`."""

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        command.__signature__ = inspect.Signature(own + [p for group in groups for p in group])  # type: ignore[attr-defined]
        return command

    return decorate
