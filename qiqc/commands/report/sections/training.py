"""How the model was trained: its learning curves, its word vectors, its settings and its timings."""

from collections.abc import Callable

from qiqc.commands.report.blocks import Chips, Section, Table, count, percent
from qiqc.commands.report.charts import Axis, Chart, Series
from qiqc.commands.report.facts import Training
from qiqc.core.manifest import spell_setting
from qiqc.models.training import Epoch

MOST_EPOCH_TICKS = 10


def learning(training: Training, ranking_name: str) -> Section | None:
    members = [member for member in training.members if member.history]
    if not members:
        return None
    last = max(member.history[-1].epoch for member in members)
    epochs = Axis("epoch", 0.5, last + 0.5, range(1, last + 1, 1 + last // MOST_EPOCH_TICKS))

    def chart(name: str, value: Callable[[Epoch], float]) -> Chart:
        series = [
            Series([epoch.epoch for epoch in each.history], list(map(value, each.history)), "dotted-line", each.model)
            for each in members
        ]
        values = [value(epoch) for member in members for epoch in member.history]
        return Chart(name[0].upper() + name[1:], epochs, Axis.around(name, values), series)

    charts = [
        chart("training loss", lambda epoch: epoch.loss),
        chart("validation loss", lambda epoch: epoch.valid_loss),
        chart(f"validation {ranking_name}", lambda epoch: epoch.ap),
    ]
    return Section("Learning", "Each line is one member of the ensemble.", charts)


def word_vectors(training: Training) -> Section | None:
    vectors = training.vectors
    if vectors is None:
        return None
    if vectors.word_coverage is None or vectors.token_coverage is None:
        note = f"No pretrained vectors were used: {vectors.dim} dimensions were learned from scratch."
        return Section("Word vectors", note, [])
    note = (
        f"{' + '.join(vectors.sources)} covers {percent(vectors.word_coverage)} of the distinct words "
        f"and {percent(vectors.token_coverage)} of the tokens."
    )
    return Section("Word vectors", note, [Chips("Commonest missing words", vectors.missing)] if vectors.missing else [])


def settings_and_timings(training: Training) -> Section:
    settings = [[key, spell_setting(value)] for key, value in training.settings.items()]
    steps = [
        [step.title, f"{step.seconds:,.1f}", count(step.rows_per_second) if step.rows_per_second else ""]
        for step in training.steps
    ]
    tables = [Table(["setting", "value"], settings), Table(["step", "seconds", "rows/s"], steps)]
    return Section("Settings and timings", "", tables)
