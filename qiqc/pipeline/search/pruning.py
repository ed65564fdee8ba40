"""End a trial early, by the median stopping rule (Golovin and others, KDD 2017) or by the clock.

Optuna's own pruners read the study after each epoch, which a worker in another process cannot do. So the worker is
sent the earlier trials' curves, and decides alone.
"""

import time
from dataclasses import dataclass

import numpy as np

from qiqc.models.training import Epoch
from qiqc.pipeline.search.trial import Curve

FEWEST_CURVES = 4  # a median of fewer is mostly luck
WARM_UP = 0.3  # the share of its epochs that a trial is always given


class Pruned(Exception):
    """Its one argument is the trial's curve."""


class OutOfTime(Exception):
    pass


def curve_of(history: list[Epoch], planned_epochs: int) -> Curve:
    return [(record.epoch / planned_epochs, record.valid_loss) for record in history]


@dataclass(frozen=True)
class Pruner:
    """An `EpochHook`."""

    curves: list[Curve]  # of the complete trials, on the same fold
    deadline: float | None = None

    def __call__(self, history: list[Epoch], planned_epochs: int) -> None:
        curve = curve_of(history, planned_epochs)
        if self._lags(curve):
            raise Pruned(curve)
        if self.deadline is not None and time.time() > self.deadline:
            raise OutOfTime

    def _lags(self, curve: Curve) -> bool:
        """Whether its best loss so far is worse than the median of the earlier trials at the same point.

        The learning rate falls over the planned epochs, so epoch 2 of 4 is set against epoch 5 of 10. By the epoch's
        number alone, the trials with few epochs would prune all the others.
        """
        share = curve[-1][0]
        if len(self.curves) < FEWEST_CURVES or share < WARM_UP:
            return False
        earlier = [np.interp(share, shares, losses) for shares, losses in map(np.transpose, self.curves)]
        return bool(min(loss for _, loss in curve) > np.median(earlier))
