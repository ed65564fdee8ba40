"""Ask Optuna for the next trial's settings.

Its study is made anew from the trials each time, and is seeded by the trial's number. So nothing but the trials needs
to be stored, and a search that was killed goes on exactly as it would have.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.records import Json
from qiqc.pipeline.search.space import Choice, Range, Space
from qiqc.pipeline.search.trial import DEFAULTS, Trial
from qiqc.tasks.metrics import Metric

try:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
    from optuna.trial import FrozenTrial, TrialState
except ImportError:
    raise QiqcError(
        "`qiqc search` needs the `search` extra. In qiqc's checkout, run: pip install '.[search]'"
    ) from None

RANDOM_TRIALS = 8  # before the tree-structured Parzen estimator (TPE) takes over
RANDOM_DRAWS = 500  # if none of so many is new, the space is taken to be used up
DIGITS = 3  # significant ones; more would only clutter the config file


def proposals(space: Space, metric: Metric, trials: list[Trial], seed: int, number: int) -> Iterator[Json]:
    """The settings that TPE would try next, and then random ones, in case those have been tried."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    distributions = {key: _distribution(dimension) for key, dimension in space.items()}
    tpe = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=own_seed)
    study = optuna.create_study(sampler=tpe, direction="minimize")
    # The defaults depend on the data, and need not lie in the space.
    study.add_trials(_for_optuna(trial, space, distributions, metric) for trial in trials if trial.number != DEFAULTS)
    yield _settings(study.ask(distributions).params, space)
    study.sampler = optuna.samplers.RandomSampler(seed=own_seed)
    for _ in range(RANDOM_DRAWS):
        yield _settings(study.ask(distributions).params, space)


def _distribution(dimension: Range | Choice) -> BaseDistribution:
    if isinstance(dimension, Choice):
        # Optuna chooses among places in the list, since a value may be a list itself.
        return CategoricalDistribution(range(len(dimension.values)))
    if isinstance(dimension.low, int):
        return IntDistribution(dimension.low, int(dimension.high), log=dimension.log)
    return FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _settings(params: Json, space: Space) -> Json:
    return {key: _value(params[key], dimension) for key, dimension in space.items()}


def _value(param: Any, dimension: Range | Choice) -> Any:
    if isinstance(dimension, Choice):
        return dimension.values[param]
    if isinstance(param, int):
        return param
    rounded = float(f"{param:.{DIGITS}g}")
    return rounded if dimension.low <= rounded <= dimension.high else param


def _for_optuna(trial: Trial, space: Space, distributions: dict[str, BaseDistribution], metric: Metric) -> FrozenTrial:
    params = {
        key: dimension.values.index(trial.settings[key]) if isinstance(dimension, Choice) else trial.settings[key]
        for key, dimension in space.items()
    }
    # TPE ignores a failed trial, and would try its like again. A pruned one with no epochs ranks last.
    state = {"complete": TrialState.COMPLETE, "running": TrialState.RUNNING}.get(trial.state, TrialState.PRUNED)
    return optuna.trial.create_trial(
        state=state,
        value=None if trial.value is None else -metric.gain(trial.value, 0),
        params=params,
        distributions=distributions,
        intermediate_values={round(100 * share): loss for share, loss in trial.curve},
    )
