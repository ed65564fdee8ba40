"""How estimates become predictions."""

from qiqc.core.records import Record


class Rule(Record):
    """What `Task.decide` applies. With nothing set, it predicts the likeliest class, or a number as it is."""

    threshold: float | None = None  # Of two classes, the positive one is predicted from this probability up.
    factors: list[float] | None = None  # Of many classes, the largest `probability * factor` is predicted.
    thresholds: list[float] | None = None  # Of several labels, each is predicted from its own threshold up.
    at_least_one: bool = False  # A row that reaches none of `thresholds` gets the label that comes nearest.
    cuts: list[float] | None = None  # These ascend, and part ordered classes or numbers into levels.
    min_confidence: float | None = None  # A row whose prediction is less likely than this is left to a person.
    objective: str | None = None  # what the rule was tuned for, such as "f1" or "precision >= 0.9"

    @property
    def abstains(self) -> bool:
        return self.min_confidence is not None
