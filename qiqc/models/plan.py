"""How a network is trained: the defaults for each size of table, and the user's settings over them."""

import math
from dataclasses import dataclass

from qiqc.core.records import Record
from qiqc.core.settings import NetworkTraining

# Each table gives the value for fewer rows than its key.
BATCH_SIZES = {20_000: 64, 100_000: 128, 400_000: 256, 1_000_000: 512, math.inf: 1024}
EPOCHS_WITH_PRETRAINED_VECTORS = {1000: 10, 223_607: 5, math.inf: 4}
EPOCHS_FROM_SCRATCH = {1000: 10, 223_607: 4, math.inf: 3}
LANGUAGE_MODEL_EPOCHS = {200_000: 8, 600_000: 4, math.inf: 2}
# A language model's cost for each text grows with the batch, whose words are the candidates, so this stops at 256.
LANGUAGE_MODEL_BATCH_SIZES = {20_000: 64, 100_000: 128, math.inf: 256}
ENCODER_BATCH_SIZES = {20_000: 32, math.inf: 64}
ENCODER_EPOCHS = {4000: 4, 20_000: 3, math.inf: 2}

SMALL_TABLE, LARGE_TABLE = 50_000, 1_000_000  # rows; between them, dropout falls on a log scale
WIDE_ENCODER = 512


class Plan(Record):
    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float
    vector_dropout: float = 0.0
    word_dropout: float = 0.0
    adversarial: float = 0.0
    tune_vectors: bool = False
    patience: int = 3
    precision: str = "auto"

    def overridden_by(self, settings: NetworkTraining) -> "Plan":
        chosen = settings.model_dump(include=set(NetworkTraining.model_fields), exclude_none=True)
        return self.replace(**chosen)


@dataclass(frozen=True)
class Workload:
    """The facts about the data that the defaults depend on."""

    rows: int  # to learn from; for a student, all that its teacher labels
    dim: int  # the length of a word's vector
    pretrained: bool  # whether the vectors are
    taught: bool = False
    pieces: int = 0  # in the checkpoint's vocabulary, for a kind that reads pieces
    overfits_early: bool = False
    joined_dims: tuple[int, ...] = ()  # of each vector file, if they are concatenated


def for_rows(table: dict[float, int], rows: int) -> int:
    return next(value for limit, value in table.items() if rows < limit)


def word_network_plan(workload: Workload) -> Plan:
    """For a network that starts from random weights and reads word vectors."""
    # A larger table needs less noise. This runs from 0 for a small one to 1 for a large one.
    largeness = math.log(workload.rows / SMALL_TABLE, LARGE_TABLE / SMALL_TABLE)
    largeness = min(1, max(0, largeness))
    plan = Plan(
        epochs=for_rows(EPOCHS_WITH_PRETRAINED_VECTORS, workload.rows),
        batch_size=for_rows(BATCH_SIZES, workload.rows),
        learning_rate=3e-3,
        dropout=0.1,
        vector_dropout=round(0.2 - 0.1 * largeness, 2),
    )
    if not workload.pretrained:
        return plan.replace(
            epochs=for_rows(EPOCHS_FROM_SCRATCH, workload.rows),
            dropout=0.3,
            vector_dropout=round(0.3 - 0.1 * largeness, 2),
            word_dropout=round(0.2 - 0.15 * largeness, 2),
            tune_vectors=True,
        )
    if workload.taught:
        # Soft labels leave little to overfit, and noise would hide what they say.
        return plan.replace(dropout=0.0, vector_dropout=0.05)
    if workload.overfits_early:
        return plan.replace(vector_dropout=round(0.35 - 0.25 * largeness, 2))
    return plan


def language_model_plan(texts: int, pretrained_vectors: bool) -> Plan:
    """For pretraining the RCNN's contexts on so many texts."""
    return Plan(
        epochs=for_rows(LANGUAGE_MODEL_EPOCHS, texts),
        batch_size=for_rows(LANGUAGE_MODEL_BATCH_SIZES, texts),
        learning_rate=8e-3,
        dropout=0.0,
        vector_dropout=0.1,
        tune_vectors=not pretrained_vectors,
    )


def encoder_plan(workload: Workload) -> Plan:
    """For fine-tuning a pretrained encoder."""
    return Plan(
        epochs=for_rows(ENCODER_EPOCHS, workload.rows),
        batch_size=for_rows(ENCODER_BATCH_SIZES, workload.rows),
        # BERT's authors give 2e-5 to 5e-5 for a width of 768.
        learning_rate=1e-4 if workload.dim <= WIDE_ENCODER else 3e-5,
        dropout=0.0,
    )
