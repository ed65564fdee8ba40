"""Keep track of the files of earlier rounds: none is written over, and all of them join the next training."""

import itertools
import os
import shlex
from pathlib import Path

from qiqc.commands.last import read_last
from qiqc.commands.request import Request
from qiqc.core.errors import QiqcError
from qiqc.data.roles import SAMPLE, role_of
from qiqc.pipeline.choices import every_choice, read_choice, write_choice
from qiqc.pipeline.runs import Run

FIRST_FILE = Path("next.csv")
DEFAULT_WORK = "artifacts"


def earlier_sheets(run: Run) -> dict[Path, set[str]]:
    """The files that `suggest` wrote for this run's training table and that still exist, with their digests then."""
    table = read_choice(run).tables["train"]
    sheets: dict[Path, set[str]] = {}
    for _, choice in every_choice(run.cache):
        if choice.tables["train"] == table:
            for path, digest in choice.suggested.items():
                sheets.setdefault(path, set()).add(digest)
    return {path: digests for path, digests in sheets.items() if path.is_file()}


def remember_sheet(run: Run, path: Path) -> None:
    choice = read_choice(run)
    write_choice(run, choice.replace(suggested=choice.suggested | {path.resolve(): run.cache.digest(path)}))


def is_untouched(path: Path, run: Run, sheets: dict[Path, set[str]]) -> bool:
    """Whether the file is just as `suggest` wrote it. Anything else may hold someone's work, in any of its columns."""
    return run.cache.digest(path) in sheets.get(path.resolve(), ())


def choose_output(out: Path | None, run: Run, sheets: dict[Path, set[str]]) -> Path:
    """`out`, if nothing would be lost there. By default the first such of next.csv, next-2.csv and so on."""

    def is_free(path: Path) -> bool:
        return not path.is_file() or not path.stat().st_size or is_untouched(path, run, sheets)

    first = out or FIRST_FILE
    if is_free(first):
        return first
    stem = first.stem.rstrip("0123456789").removesuffix("-")
    free = next(filter(is_free, (first.with_stem(f"{stem}-{number}") for number in itertools.count(2))))
    if out:
        raise QiqcError(
            f"{out} may hold labels, since it is not as `suggest` left it, so it is not written over. "
            f"Keep it for training, and give this round its own file: --out {free}"
        )
    return free


def extra_tables(run: Run) -> list[Path]:
    """The run's --extra-train tables."""
    return [path for name, path in read_choice(run).tables.items() if role_of(name) == "extra_train"]


def next_command(run: Run, extra: list[Path]) -> str:
    """The command that trains as this run was trained, with these tables as its --extra-train."""
    last = read_last(run.cache)
    # `train` picks up the last command's options, and `run` takes nothing but its own.
    words = ["train"] if last and last.run == run.entry.key else ["run", *shlex.split(str(_request_of(run)))]
    for path in extra:
        words += ["--extra-train", _short(path)]
    if _short(run.cache.root) != DEFAULT_WORK:
        words += ["--work", _short(run.cache.root)]
    return shlex.join(["qiqc", *words])


def _request_of(run: Run) -> Request:
    """What would train the run again, but for its --extra-train."""
    choice = read_choice(run)
    paths = {name: _short(path) for name, path in choice.tables.items() if role_of(name) != "extra_train"}
    if SAMPLE in paths:  # It is found in its folder, beside the test table.
        paths["data"] = _short(Path(paths.pop(SAMPLE)).parent)
        del paths["test"]
    flags = {key: value for key, value in run.settings.chosen().items() if not key.startswith("threshold.min_")}
    return Request(paths=paths, vectors=list(map(str, choice.sources)), flags=flags)


def _short(path: Path) -> str:
    """Relative to this folder, if it is inside it."""
    absolute = Path(os.path.abspath(path))
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else absolute)
