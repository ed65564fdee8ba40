"""The scores that a run can be judged by. Each has the value that scikit-learn gives it."""

from typing import Literal

from qiqc.core.records import Record


class Metric(Record):
    name: str  # as `--metric` spells it
    title: str  # as it is printed
    higher_is_better: bool = True
    needs_threshold: bool = True  # whether it scores the predictions of a rule, and not the estimates
    span: Literal["share", "correlation", "error"] = "share"  # from 0 to 1, from -1 to 1, or from 0 up

    @property
    def key(self) -> str:
        """Its name among JSON keys."""
        return self.name.replace("-", "_")

    def gain(self, value: float, baseline: float) -> float:
        """How much better `value` is than `baseline`. It is negative if it is worse."""
        return value - baseline if self.higher_is_better else baseline - value


F1 = Metric(name="f1", title="F1")
MACRO_F1 = Metric(name="macro-f1", title="macro F1")
MICRO_F1 = Metric(name="micro-f1", title="micro F1")
ACCURACY = Metric(name="accuracy", title="accuracy")
AUC = Metric(name="auc", title="AUC", needs_threshold=False)
AP = Metric(name="ap", title="AP", needs_threshold=False)
LOG_LOSS = Metric(name="log-loss", title="log loss", higher_is_better=False, needs_threshold=False, span="error")
RMSE = Metric(name="rmse", title="RMSE", higher_is_better=False, needs_threshold=False, span="error")
MAE = Metric(name="mae", title="MAE", higher_is_better=False, needs_threshold=False, span="error")
QWK = Metric(name="qwk", title="QWK", span="correlation")

METRICS = {metric.name: metric for metric in (F1, MACRO_F1, MICRO_F1, ACCURACY, AUC, AP, LOG_LOSS, RMSE, MAE, QWK)}

# These are reported, but cannot be chosen: each one alone is at its best with a useless rule.
PRECISION = Metric(name="precision", title="precision")
RECALL = Metric(name="recall", title="recall")
ANSWERED = Metric(name="answered", title="share answered")
