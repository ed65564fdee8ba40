"""What `tune-threshold` writes: the rule that turns estimates into predictions. Its summary is the `Scores`."""

from pathlib import Path

from qiqc.tasks.rule import Rule

RULE = "rule.json"


def save_rule(folder: Path, rule: Rule) -> None:
    rule.save(folder / RULE)


def load_rule(folder: Path) -> Rule:
    return Rule.load(folder / RULE)
