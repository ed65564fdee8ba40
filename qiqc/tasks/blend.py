"""How the models' logits are weighed and calibrated."""

import numpy as np

from qiqc.core.records import Record

type LogitsByModel = dict[str, np.ndarray]  # each is [rows, outputs]


class Blend(Record):
    """`scales * (sum of weight * logits) + bias`, which weighs the models and calibrates them in one step."""

    weights: dict[str, float]  # one for each model
    bias: list[float]  # one for each output
    scales: list[float] | None = None  # one for each output, where each is calibrated by itself

    def logits(self, by_model: LogitsByModel) -> np.ndarray:
        """The blended logits, float64 [rows, outputs], from each model's own in `by_model`."""
        scales = np.array(self.scales or 1.0)
        blended = np.array(self.bias)
        for model, weight in self.weights.items():
            blended = blended + weight * scales * by_model[model].astype(np.float64)
        return blended
