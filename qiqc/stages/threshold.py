"""Out-of-fold estimates -> the rule that turns them into predictions, and its scores."""

from pathlib import Path

from qiqc.core.settings import ThresholdSettings
from qiqc.stages.artifacts.blended import OutOfFold
from qiqc.stages.artifacts.decided import save_rule
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores


def tune_threshold(dataset: Dataset, valid: OutOfFold, settings: ThresholdSettings, out: Path) -> Scores:
    rule = dataset.task.fit_rule(valid.targets, valid.estimates, settings, dataset.groups[valid.rows])
    return keep_rule(dataset, valid, settings, rule, out)


def keep_rule(dataset: Dataset, valid: OutOfFold, settings: ThresholdSettings, rule: Rule, out: Path) -> Scores:
    """Store a rule that has been chosen already, and score it."""
    save_rule(out, rule)
    return dataset.task.score(valid.targets, valid.estimates, rule, settings, dataset.groups[valid.rows])
