"""The stages' results, as a few lines for a person."""

from typing import TYPE_CHECKING

from qiqc.cli.printing import Lines, ensemble, harmless, plural, some
from qiqc.cli.score_views import evaluation_lines, scores

if TYPE_CHECKING:
    from qiqc.commands.results import (
        Built,
        EmbedResult,
        PiecesResult,
        PrepareResult,
        StagesResult,
        SubmitResult,
        ThresholdResult,
        TrainResult,
    )

INDENT = 11
MISSING_SHOWN = 8
MANY_UNKNOWN_PIECES = 0.05


def stages(result: "StagesResult") -> Lines:
    if result.prepare:
        yield from _section("prepare", result.prepare, _prepare(result.prepare))
    if result.embed:
        yield from _section("embed", result.embed, _embed(result.embed))
    if result.pieces:
        yield from _section("embed", result.pieces, _pieces(result.pieces))
    if result.train:
        yield from _section("train", result.train, _train(result.train, names_table=not result.prepare))
    if result.threshold:
        yield from _section("threshold", result.threshold, _threshold(result.threshold))
    if result.test:
        yield from _section("test", None, evaluation_lines(result.test))
    if result.submit:
        yield from _section("submit", result.submit, _submit(result.submit))
    if result.threshold and result.threshold.useless:
        yield (
            "This model is useless as it stands: the validation rows do not show that it beats chance. "
            "Check the columns and the labels, or label more rows."
        )
    elif result.threshold and result.prepare and "test" not in result.prepare.rows:
        yield "There is no test table, so no submission. Next: `qiqc export --out model`, or `qiqc report`."
    if result.threshold and result.prepare and result.prepare.unlabelled_rows:
        yield "`qiqc suggest` chooses the unlabelled rows that are most worth labelling."
    if result.synthetic:
        yield "This was synthetic demo data."


def _section(stage: str, built: "Built | None", lines: Lines) -> Lines:
    first, *rest = map(harmless, lines)
    yield stage.ljust(INDENT) + first + (" (cached)" if built and built.cached else "")
    yield from (" " * INDENT + line for line in rest)


def _prepare(result: "PrepareResult") -> Lines:
    rows = ", ".join(f"{count:,} {name.replace('_', '-')}" for name, count in result.rows.items())
    if "valid" in result.rows:
        split = "the --valid table"
    else:
        split = f"{result.folds} folds" if result.folds > 1 else "a holdout"
    yield f"{rows} rows; {result.words:,} distinct words; validating on {split}"
    yield result.task_line
    roles = result.columns["train"].items()
    columns = ", ".join(f"{role} = {name if isinstance(name, str) else ' + '.join(name)}" for role, name in roles)
    yield f"columns: {columns}; {plural(result.cut, 'text')} cut at {result.max_len} tokens, {result.empty:,} empty"
    yield from result.notices


def _embed(result: "EmbedResult") -> Lines:
    if not result.sources:
        yield f"no pretrained vectors: {result.dim} dimensions are learned from scratch"
        yield "for English, `--vectors hf:sentence-transformers/all-MiniLM-L6-v2` (a 90 MB download) scores higher"
        return
    coverage = f"{result.word_coverage:.1%} of words, {result.token_coverage:.1%} of tokens"
    yield f"{' + '.join(result.sources)}, {result.dim} dimensions: {coverage}"
    if result.missing:
        yield f"commonest missing: {', '.join(word for word, _ in result.missing[:MISSING_SHOWN])}"
    if result.skipped_lines:
        yield f"{plural(result.skipped_lines, 'line')} skipped as invalid UTF-8"
    yield from result.notices


def _pieces(result: "PiecesResult") -> Lines:
    cut = f"{plural(result.cut, 'text')} cut at {result.encoder().max_len} pieces"
    yield f"{result.checkpoint}: {result.unknown_share:.1%} of the pieces unknown, {cut}"
    if result.unknown_share > MANY_UNKNOWN_PIECES:
        yield "this checkpoint cannot read much of the text: name one for its language with --set encoder.checkpoint="


def _train(result: "TrainResult", names_table: bool) -> Lines:
    title = f"{result.name} ({result.run})" if result.name else result.run
    yield f"run {title}: {ensemble(result.models, result.members)}, {result.train_seconds:.0f} s of training"
    if names_table:
        yield f"trained on {result.tables['train']}"
    if result.lineup and result.lineup.reason:
        yield f"chose {result.lineup.describe()}"
    for model, score in result.model_ap.items():
        line = f"{model}: validation {result.ranking} {score:.4f}, {result.rows_per_second[model]:,.0f} rows/s"
        if len(result.models) > 1 and result.shares:
            line += f", {result.shares[model]:.0%} of the blend"
        yield line
    if result.dropped:
        yield f"dropped, since the blend is as good without: {', '.join(result.dropped)}"
    if result.refitted:
        yield "refitted on every row, for new texts; the scores are those of the folds, which had fewer"
    if result.cut_short:
        yield f"the time budget cut {plural(result.cut_short, 'member')} short"
    if result.missing_members:
        yield f"the time budget left no time for {plural(result.missing_members, 'member')}"
    yield from result.notices


def _threshold(result: "ThresholdResult") -> Lines:
    lead, *details = scores(result)
    yield lead
    yield f"rule: {result.rule}"
    yield from details
    yield f"on the {result.rows:,} validation rows, which also chose the epoch, the blend and the rule"


def _submit(result: "SubmitResult") -> Lines:
    line = f"{' and '.join(map(str, result.files.values()))}: {result.rows:,} rows"
    counts = [f"{count:,} as {name}" for name, count in result.predicted.items()]
    yield f"{line}, {some(counts)}" if len(counts) > 1 else line
    yield from result.notices
