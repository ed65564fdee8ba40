"""How a network is trained: the user's settings, with the gaps filled from the data's size."""

import bisect
import math
from dataclasses import asdict, dataclass
from typing import Any

from qiqc.core.config import TrainSettings
from qiqc.models.architecture import Architecture

BLEND_BELOW = 200_000  # rows; above it the linear model adds little to a network, and costs much
BATCH_DOUBLES_AT = (20_000, 100_000, 400_000, 1_000_000)  # rows


@dataclass(frozen=True)
class Plan:
    epochs: int
    batch_size: int
    learning_rate: float
    patience: int
    dropout: float
    vector_dropout: float
    word_dropout: float
    tune_vectors: bool
    precision: str

    def as_settings(self) -> dict[str, Any]:
        return {f"train.{name}": value for name, value in asdict(self).items()}


def default_models(rows: int) -> tuple[str, ...]:
    return ("rcnn", "linear") if rows < BLEND_BELOW else ("rcnn",)


def plan_for(
    architecture: Architecture, settings: TrainSettings, rows: int, pretrained: bool, taught: bool = False
) -> Plan:
    # 0 up to 50,000 rows and 1 from a million: plenty of data needs less noise and fewer passes.
    plenty = min(1, max(0, math.log(rows / 50_000, 20)))
    derived: dict[str, Any]
    if architecture.model == "encoder":
        derived = {
            "epochs": 5 if rows < 2000 else 3 if rows < 20_000 else 2,
            "batch_size": 32 if rows < 20_000 else 64,
            "learning_rate": 1e-4 if architecture.dim <= 512 else 3e-5,  # BERT's authors give 2e-5 to 5e-5 at 768
            "dropout": 0.1,
            "vector_dropout": 0.0,
            "word_dropout": 0.0,
            "tune_vectors": False,
        }
    else:
        derived = {
            "epochs": 10 if rows < 1000 else (5 if plenty < 0.5 else 4) - (not pretrained),
            "batch_size": 64 << bisect.bisect(BATCH_DOUBLES_AT, rows),
            "learning_rate": 3e-3,
            "dropout": 0.1 if pretrained else 0.3,
            "vector_dropout": round((0.2 if pretrained else 0.3) - 0.1 * plenty, 2),
            "word_dropout": 0.0 if pretrained else round(0.2 - 0.15 * plenty, 2),
            "tune_vectors": not pretrained,
        }
        if taught and pretrained:  # soft labels leave little to overfit, and noise hides what they say
            derived |= {"dropout": 0.0, "vector_dropout": 0.05}
    chosen = settings.model_dump(include=set(Plan.__dataclass_fields__), exclude_none=True)
    return Plan(**derived | chosen)
