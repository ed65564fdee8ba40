"""The top of the page: the scores, led by the run's metric."""

from qiqc.commands.report.blocks import Card, decimal, metric_value
from qiqc.commands.report.facts import ScoredRows
from qiqc.tasks.metrics import ANSWERED, PRECISION, Metric
from qiqc.tasks.scores import Scores


def cards(scored: ScoredRows) -> list[Card]:
    scores = scored.scores
    lead = scored.metric
    chance = f"chance: {metric_value(lead, scores.chance)}"
    if not lead.higher_is_better:
        chance += "; lower is better"
    shown = [Card(lead.title, metric_value(lead, scores.value), [_interval(lead, scores), chance])]
    if scores.answered is not None:
        shown.append(Card(ANSWERED.title, decimal(scores.answered), [_interval(ANSWERED, scores)]))
    if scores.answered and scores.precision is not None:
        shown.append(Card("accuracy of answers", decimal(scores.precision), [_interval(PRECISION, scores)]))
    for metric in scored.task.reported:
        if metric != lead:
            value = metric_value(metric, getattr(scores, metric.key))
            shown.append(Card(metric.title, value, [_interval(metric, scores)]))
    if scores.r2 is not None:
        shown.append(Card("R²", decimal(scores.r2), ["of the variance is explained"]))
    return shown


def _interval(metric: Metric, scores: Scores) -> str:
    low, high = scores.intervals[metric.key]
    return f"95%: {metric_value(metric, low)} to {metric_value(metric, high)}"


def useless_warning(scored: ScoredRows) -> list[str]:
    if not scored.scores.useless:
        return []
    return [
        f"This model is useless: these rows do not show that its {scored.metric.title} beats chance. "
        "Check that the right columns were read, or label more rows."
    ]
