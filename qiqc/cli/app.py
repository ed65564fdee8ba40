"""The list of commands, with their examples. Each imports its heavy libraries only when it runs."""

from typing import Annotated

import typer

from qiqc.cli import evaluate, explain, export, kernel, predict, report, search, serve, stages, suggest, work
from qiqc.cli.groups import Command, with_option_groups
from qiqc.cli.printing import examples
from qiqc.core.version import VERSION

EXAMPLES: dict[Command, list[str]] = {
    stages.run: ["--demo", "--train comments.csv", "--data spooky-author-identification --metric log-loss"],
    stages.prepare: ["--data input --folds 5", "--train mail.xlsx --text-column Subject --text-column Body"],
    stages.embed: ["--vectors glove --vectors paragram", "--vectors cc.de.300.vec.gz"],
    stages.train: [
        "--model dcnn --epochs 2",
        "--model rcnn --model linear --folds 5 --seeds 2",
        "--extra-train next.csv --name second",
    ],
    stages.tune_threshold: ["--min-precision 0.9", "--metric accuracy"],
    stages.submit: ["--out submission.csv --probabilities scores.csv", "--run 3fa9c2d1"],
    search.search: [
        "--train comments.csv --trials 30",
        "--model rcnn --time-budget 1h --jobs 4",
        "--model dcnn --space mine.toml --out dcnn.toml",
    ],
    export.export: ["--out model"],
    evaluate.evaluate: ["model test.csv --out report.html", "old-model new-model test.csv"],
    predict.predict: ["model new.csv --out scored.csv", 'model --text "Is this spam?"', "model < lines.txt"],
    explain.explain: ['model --text "Why are cyclists so smug?"'],
    serve.serve: ["model --port 8000"],
    report.report: ["--out report.html --terms groups.txt", "--suspects relabel.csv"],
    suggest.suggest: ["--rows 200 --out next.csv", "--unlabelled inbox.csv --out next.xlsx"],
    work.compare: [""],
    kernel.kernel: ["--config competition --owner YOU --gpu", "--competition nlp-getting-started --owner YOU"],
    work.status: [""],
    work.clean: ["", "--keep 3fa9c2d1"],
    work.doctor: ["", "--data input"],
}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command, its_examples in EXAMPLES.items():
    name = command.__name__.replace("_", "-")
    epilog = examples(*(f"{name} {example}".strip() for example in its_examples))
    app.command(name, epilog=epilog)(with_option_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qiqc {VERSION}")
        raise typer.Exit


@app.callback(
    epilog=examples(
        "run --demo",
        "run --train comments.csv && qiqc export --out model",
        'predict model --text "Why is the sky blue?"',
    )
)
def root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """From a table of short texts to a model and a Kaggle submission.

    Each stage runs whatever is missing before it, caches its result, and picks up the last command's options.
    """
