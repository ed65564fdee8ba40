"""The options that several commands share, in groups. A stage takes those of every stage before it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from qiqc.commands.request import Request
    from qiqc.core.settings import DataSettings


def option(name: str, metavar: str | None, text: str, show_default: bool = False) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=show_default)


DEFAULT_WORK = Path("artifacts")
Work = Annotated[Path, option("--work", "DIR", "Where the artifacts are kept.", show_default=True)]
AsJson = Annotated[bool, option("--json", None, "Print the result as JSON.")]
RunName = Annotated[
    str | None, option("--run", "NAME", "A run's name or id, as `qiqc compare` lists. Default: the last.")
]
NewName = Annotated[str | None, option("--name", "NAME", "Name the run, for --run and `qiqc compare`.")]
ModelFolder = Annotated[Path, Argument(metavar="DIR", help="A folder that `qiqc export` wrote.")]
Vectors = Annotated[
    list[str] | None,
    option("--vectors", "FILE", "A file, glove, paragram, wiki-news, google-news, hf:MODEL or none. Repeatable."),
]


@dataclass(frozen=True)
class Tables:
    data: Annotated[Path | None, option("--data", "DIR", "A competition's folder, as downloaded. Default: input/.")] = (
        None
    )
    train: Annotated[
        Path | None,
        option("--train", "FILE", "The labelled table: CSV, TSV, JSON, Parquet, xlsx, or a folder of classes."),
    ] = None
    test: Annotated[
        Path | None, option("--test", "FILE", "A table to write a submission for, and to score if it has labels.")
    ] = None
    valid: Annotated[
        Path | None, option("--valid", "FILE", "Validate on this table, not on a part of the training table.")
    ] = None
    extra_train: Annotated[
        list[Path] | None,
        option("--extra-train", "FILE", "More labelled rows, trained on and never validated on. Repeatable."),
    ] = None
    unlabelled: Annotated[
        Path | None, option("--unlabelled", "FILE", "More texts to pretrain on, or for a teacher to label.")
    ] = None
    demo: Annotated[bool, option("--demo", None, "Use a small synthetic sample.")] = False


class ShortForms:
    """A group whose options are each short for a `--set`. Their names are those of `request.SHORT_FORMS`."""


@dataclass(frozen=True)
class Reading(ShortForms):
    text_column: Annotated[
        list[str] | None, option("--text-column", "NAME", "A column of texts, by name or number. Repeatable.")
    ] = None
    id_column: Annotated[str | None, option("--id-column", "NAME", "The column of ids.")] = None
    header: Annotated[bool | None, option("--header/--no-header", None, "Whether the first row names the columns.")] = (
        None
    )
    separator: Annotated[str | None, option("--separator", "CHARACTER", "Between cells, such as ';' or tab.")] = None
    encoding: Annotated[str | None, option("--encoding", "NAME", "Of a file that is not Unicode, such as cp1251.")] = (
        None
    )

    def settings(self, **more: object) -> "DataSettings":
        from qiqc.core.settings import DataSettings

        return DataSettings.model_validate(vars(self) | more)


@dataclass(frozen=True)
class Targets(ShortForms):
    label_column: Annotated[
        list[str] | None, option("--label-column", "NAME", "The column to predict. Repeat it for several.")
    ] = None
    task: Annotated[
        str | None,
        option("--task", "KIND", "classes (one to a row), labels (any number) or number. Default: from the data."),
    ] = None
    positive_label: Annotated[
        str | None,
        option("--positive-label", "LABEL", "Of two classes, the one to detect. Default: yes, or the rarer."),
    ] = None
    label_separator: Annotated[
        str | None, option("--label-separator", "CHARACTER", "Between several labels in one cell, or none.")
    ] = None
    group_column: Annotated[
        str | None, option("--group-column", "NAME", "Rows that share its value stay in one fold. Or none.")
    ] = None
    weight_column: Annotated[str | None, option("--weight-column", "NAME", "How much each row counts in training.")] = (
        None
    )
    metric: Annotated[
        str | None,
        option("--metric", "NAME", "f1, macro-f1, micro-f1, accuracy, auc, ap, log-loss, rmse, mae or qwk."),
    ] = None
    folds: Annotated[
        int | None, option("--folds", "K", "Cross-validate; 1 is a holdout. Default: 4 under 20,000 rows, else 1.")
    ] = None


@dataclass(frozen=True)
class Configuration:
    config: Annotated[
        str | None, option("--config", "NAME_OR_FILE", "A preset (best, compact, competition, ...) or a TOML file.")
    ] = None
    set: Annotated[list[str] | None, option("--set", "SECTION.KEY=VALUE", "Change one setting. Repeatable.")] = None


@dataclass(frozen=True)
class Training(ShortForms):
    model: Annotated[
        list[str] | None,
        option("--model", "NAME", "rcnn, dcnn, linear, frozen or encoder. Repeat it to blend. Default: chosen."),
    ] = None
    epochs: Annotated[
        int | None, option("--epochs", "N", "Passes over the data. Default: from the number of rows.")
    ] = None
    seed: Annotated[int | None, option("--seed", "N", "Seeds the training, and leaves the folds as they are.")] = None
    seeds: Annotated[int | None, option("--seeds", "N", "Train each network this many times on each fold.")] = None
    time_budget: Annotated[
        str | None, option("--time-budget", "TIME", "Train as many members as fit in, say, 110m, and finish within it.")
    ] = None
    offline: Annotated[
        bool | None, option("--offline", None, "Download nothing: the default is then rcnn and linear.")
    ] = None


@dataclass(frozen=True)
class Machines:
    jobs: Annotated[
        int | None,
        option("--jobs", "N", "Members to train at a time. Default: one for each GPU or core."),
    ] = None
    cluster: Annotated[str | None, option("--cluster", "ADDRESS", "Train the members on a Dask cluster.")] = None


@dataclass(frozen=True)
class OperatingPoint(ShortForms):
    min_precision: Annotated[
        float | None, option("--min-precision", "P", "The most recall, or the most rows answered, at this precision.")
    ] = None
    min_recall: Annotated[float | None, option("--min-recall", "R", "The most precision at this recall.")] = None


@dataclass(frozen=True)
class Data:
    """All that `prepare` takes."""

    tables: Tables
    reading: Reading
    targets: Targets
    configuration: Configuration

    def request(self, *more: ShortForms, vectors: list[str] | None = None) -> "Request":
        """With the options of the later stages, in `more` and `vectors`."""
        from qiqc.commands.request import Request
        from qiqc.data.roles import numbered

        paths = {name: path for name, path in vars(self.tables).items() if name not in ("demo", "extra_train")}
        paths |= numbered("extra_train", self.tables.extra_train or [])
        short_forms = {
            name: value for group in (self.reading, self.targets, *more) for name, value in vars(group).items()
        }
        return Request.build(
            paths=paths,
            short_forms=short_forms,
            assignments=self.configuration.set or [],
            vectors=vectors or [],
            config=self.configuration.config,
            demo=self.tables.demo,
        )
