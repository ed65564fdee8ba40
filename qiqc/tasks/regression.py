"""The task of a number, or of one number for each of several target columns."""

from typing import ClassVar

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.settings import MetricName, ThresholdSettings
from qiqc.tasks.blend import Blend, LogitsByModel
from qiqc.tasks.fitting.cuts import best_cuts, level_of
from qiqc.tasks.fitting.number_blend import fit_number_blend
from qiqc.tasks.metrics import MAE, QWK, RMSE, Metric
from qiqc.tasks.reading.columns import columns_for
from qiqc.tasks.reading.numbers import read_numbers
from qiqc.tasks.reading.spelling import Spellings
from qiqc.tasks.rule import Rule
from qiqc.tasks.scores import Scores
from qiqc.tasks.scoring import counts, errors
from qiqc.tasks.scoring.measurement import Measurement
from qiqc.tasks.steering import steer_blend
from qiqc.tasks.summary import summarise
from qiqc.tasks.task import BadTarget, Cells, OutputColumns, Task, abridged

MAX_LEVELS = 200  # of a number that qwk can score
MAX_STRATA = 10
ROWS_PER_STRATUM = 20
SIGNIFICANT_DIGITS = 9


class Numbers(Task):
    """Models learn each column in standard deviations from its mean, and `link` undoes that."""

    name: str = "regression"
    means: list[float]  # of each column of the training table
    deviations: list[float]
    levels: list[float] | None = None  # the values that a single column takes, if they are few
    decimal_comma: bool = False

    loss: ClassVar = "squared"
    ranking_name: ClassVar[str] = "R2"
    evidence_name: ClassVar[str] = "predicted value"
    has_probabilities: ClassVar[bool] = False
    metrics: ClassVar = (RMSE, MAE, QWK)
    reported: ClassVar = (RMSE, MAE)

    @property
    def subject(self) -> str:
        return "a number" if self.outputs == 1 else f"{self.outputs:,} numbers"

    def parse(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        columns = columns_for(self.labels, cells)
        values = np.column_stack([read_numbers(column, self.decimal_comma) for column in columns])
        missing = np.isnan(values)
        labelled = ~missing.all(axis=1)
        partial = np.flatnonzero(labelled & missing.any(axis=1))
        if len(partial):
            name = columns[missing[partial[0]].argmax()].name
            raise BadTarget(
                partial, f"column {name!r} has no number, but other targets do. Fill it, or empty them all."
            )
        return np.where(missing, self.means, values).astype(np.float32), labelled

    def blank(self, rows: int) -> np.ndarray:
        return np.tile(np.array(self.means, np.float32), (rows, 1))

    def find_label(self, spelling: str) -> int | None:
        return Spellings(self.labels).find(spelling, synonyms=False)

    def counts(self, targets: np.ndarray) -> list[int]:
        return [len(targets)] * self.outputs

    def describe(self, counts: list[int]) -> str:
        columns = [
            f"{label} (mean {mean:.4g}, standard deviation {deviation:.4g})"
            for label, mean, deviation in zip(self.labels, self.means, self.deviations, strict=True)
        ]
        return f"{self.subject}: {abridged(columns)}"

    def strata(self, targets: np.ndarray) -> np.ndarray:
        """Bands of the target with equal numbers of rows."""
        bands = min(MAX_STRATA, len(targets) // ROWS_PER_STRATUM)
        if bands < 2:
            return np.zeros(len(targets), np.int64)
        values = self.training_targets(targets).mean(axis=1)
        edges = np.quantile(values, np.arange(1, bands) / bands)
        return np.searchsorted(edges, values)

    def training_targets(self, targets: np.ndarray) -> np.ndarray:
        return ((targets - np.array(self.means)) / np.array(self.deviations)).astype(np.float32)

    def link(self, logits: np.ndarray) -> np.ndarray:
        return logits * np.array(self.deviations) + np.array(self.means)

    def soft_targets(self, logits: np.ndarray, temperature: float) -> np.ndarray:
        return logits.astype(np.float32)

    def uncertainty(self, logits: np.ndarray) -> np.ndarray:
        return np.ones(len(logits))

    def calibrate(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: Metric | None = None) -> Blend:
        return fit_number_blend(logits_by_model, self.training_targets(targets), absolute=metric == MAE)

    def fit_blend(self, logits_by_model: LogitsByModel, targets: np.ndarray, metric: MetricName | None = None) -> Blend:
        return steer_blend(self, logits_by_model, targets, metric)

    def calibrated_loss(self, logits: np.ndarray, targets: np.ndarray) -> float:
        by_model = {"model": logits}
        calibrated = self.calibrate(by_model, targets).logits(by_model)
        return float(np.mean((calibrated - self.training_targets(targets)) ** 2))

    def ranking_score(self, targets: np.ndarray, estimates: np.ndarray) -> float:
        return errors.r_squared(targets, estimates)

    def check(self, settings: ThresholdSettings) -> None:
        super().check(settings)
        if settings.objective == QWK.name and self.levels is None:
            raise QiqcError(
                f"--metric qwk needs one target column with at most {MAX_LEVELS} different values, such as grades. "
                "Choose rmse or mae."
            )

    def default_metric(self, targets: np.ndarray) -> Metric:
        return RMSE

    def fit_rule(
        self, targets: np.ndarray, estimates: np.ndarray, settings: ThresholdSettings, groups: np.ndarray | None = None
    ) -> Rule:
        self.check(settings)
        if settings.objective != QWK.name or self.levels is None:
            return Rule(objective=self.metric_for(settings, targets).name)
        # Kappa counts the distance between levels in ranks, so the cuts are found in ranks too.
        ranks = np.arange(len(self.levels))
        true_ranks = np.interp(targets[:, 0], self.levels, ranks).round()
        cuts = best_cuts(true_ranks, np.interp(estimates[:, 0], self.levels, ranks), len(ranks))
        return Rule(cuts=np.interp(cuts, ranks, self.levels).tolist(), objective=QWK.name)

    def decide(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        if rule.cuts is None:
            return estimates
        return np.array(self.levels)[level_of(estimates, rule.cuts)]

    def confidence(self, predicted: np.ndarray, estimates: np.ndarray) -> None:
        return None

    def margin(self, rule: Rule, estimates: np.ndarray) -> np.ndarray:
        """A number does not say how sure it is."""
        return np.ones(len(estimates))

    def rule_title(self, rule: Rule) -> str:
        return "the number as it is" if rule.cuts is None else "cuts on the number, tuned for qwk"

    def measure(self, metric: Metric, targets: np.ndarray, estimates: np.ndarray, predicted: np.ndarray) -> Measurement:
        if metric == RMSE:
            return errors.rmse(estimates - targets)
        if metric == MAE:
            return errors.mae(estimates - targets)
        if metric == QWK:
            # A level must equal the same number as the targets store it.
            return counts.quadratic_kappa(targets[:, 0], predicted[:, 0].astype(targets.dtype))
        raise QiqcError(f"{metric.title} does not apply to {self.subject}.")

    def chance(self, metric: Metric, targets: np.ndarray) -> float:
        if metric == QWK:
            return 0.0
        values = targets.astype(np.float64)
        constant = np.median(values, axis=0) if metric == MAE else values.mean(axis=0)
        estimates = np.broadcast_to(constant, values.shape)
        return self.measure(metric, targets, estimates, estimates).value

    def score(
        self,
        targets: np.ndarray,
        estimates: np.ndarray,
        rule: Rule,
        settings: ThresholdSettings,
        groups: np.ndarray | None = None,
    ) -> Scores:
        scores = summarise(self, targets, estimates, rule, settings, groups)
        return scores.replace(r2=self.ranking_score(targets, estimates))

    def spell(self, predicted: np.ndarray) -> list[str] | list[list[str]]:
        rows = [[f"{value:.{SIGNIFICANT_DIGITS}g}" for value in row] for row in predicted.tolist()]
        return [row[0] for row in rows] if self.outputs == 1 else rows

    def python_values(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, 0] if self.outputs == 1 else predicted

    def estimate_columns(self, estimates: np.ndarray) -> OutputColumns:
        by_column = np.asfortranarray(estimates)  # This keeps each column in one piece.
        if self.outputs == 1:
            return {"prediction": by_column[:, 0]}
        return {f"prediction_{label}": by_column[:, output] for output, label in enumerate(self.labels)}

    def prediction_columns(self, predicted: np.ndarray, estimates: np.ndarray) -> OutputColumns:
        return self.estimate_columns(predicted)

    def leading_output(self, predicted_row: np.ndarray, estimates_row: np.ndarray) -> int:
        return 0

    def evidence(self, logits: np.ndarray, output: int) -> np.ndarray:
        return self.link(logits)[:, output]
