"""The models that a run trains, as the user named them or as `qiqc.models.default` chose them."""

import math

from qiqc.core.config import Dotted
from qiqc.core.records import Record


class Lineup(Record):
    models: tuple[str, ...]
    checkpoint: str | None = None  # for the models that read pieces, and for derived word vectors
    derives_vectors: bool = False  # whether the word vectors come from that checkpoint
    refit: bool = False  # whether final members learn from every row, once the folds have validated the recipe
    # The rest is for a lineup that the default chose.
    automatic: bool = False  # whether the models are only candidates, which must earn their place
    fold_limits: dict[str, int] = {}  # for a model that there is no time to validate on every fold
    overrides: Dotted = {}  # settings for the models' epochs
    reason: str = ""
    expected_seconds: float | None = None  # on two recent cores

    def describe(self) -> str:
        """The default's choice and its reason, in one line."""
        models = " + ".join(self.models)
        if self.expected_seconds is None:
            return f"{models}, since {self.reason}"
        source = f" from {self.checkpoint}" if self.checkpoint else ""
        seconds = self.expected_seconds
        duration = f"{math.ceil(seconds / 10) * 10} s" if seconds < 120 else f"{seconds / 60:.0f} minutes"
        return f"{models}{source}, for {self.reason}; about {duration} on two cores"
