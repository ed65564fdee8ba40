"""The pruning rule against Optuna's, and the judgement's interval against simulation."""

import numpy as np
import optuna
import pytest
from scipy import stats

from qiqc.models.training import Epoch
from qiqc.pipeline.search.judgement import compare_seeds
from qiqc.pipeline.search.pruning import OutOfTime, Pruned, Pruner
from qiqc.tasks.scoring.measurement import mean_of_rows


def epochs(losses):
    return [Epoch(epoch=n, loss=0, rows=1, seconds=1, valid_loss=loss, ap=0) for n, loss in enumerate(losses, 1)]


def prunes(pruner, losses, planned):
    try:
        pruner(epochs(losses), planned)
    except Pruned:
        return True
    return False


def test_with_equal_epochs_it_prunes_as_optunas_median_pruner_does():
    rng = np.random.default_rng(0)
    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=3))
    curves = []
    for _ in range(30):
        trial = study.ask()
        losses = (rng.normal() + rng.normal(size=10) * 0.3 - np.arange(10) / 10).tolist()
        for epoch, loss in enumerate(losses, 1):
            trial.report(loss, epoch)
            assert prunes(Pruner(curves), losses[:epoch], 10) == trial.should_prune()
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, loss)
            curves.append([(epoch / 10, loss) for epoch, loss in enumerate(losses, 1)])
    assert 4 < len(curves) < 25


def test_a_long_schedule_is_compared_at_the_same_share_of_it():
    short = Pruner([[(0.5, 0.6), (1.0, 0.3)]] * 4)
    assert not prunes(short, [0.9, 0.8, 0.7, 0.6, 0.55], planned=10)
    assert prunes(short, [0.9, 0.8, 0.7, 0.7, 0.65], planned=10)


def test_a_trial_stops_at_the_deadline():
    with pytest.raises(OutOfTime):
        Pruner([], deadline=1.0)(epochs([0.5]), 4)


def test_with_one_seed_the_interval_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).random((2, 50))
    judgement = compare_seeds([mean_of_rows(ours)], [mean_of_rows(theirs)], np.arange(50))
    assert judgement.interval == pytest.approx(stats.ttest_rel(ours, theirs).confidence_interval())


@pytest.mark.parametrize(("seed_noise", "group_rows"), [(0, 1), (0.01, 1), (0.1, 1), (0, 10)])
def test_the_interval_covers_the_true_gain_whether_rows_groups_or_seeds_are_noisy(seed_noise, group_rows):
    rng = np.random.default_rng(0)
    groups = np.arange(200) // group_rows

    def side(mean):
        by_row = mean + rng.normal(0, 0.1, 200)[groups]
        return [mean_of_rows(by_row + rng.normal(0, seed_noise)) for _ in range(3)]

    intervals = np.array([compare_seeds(side(0.55), side(0.5), groups).interval for _ in range(400)])
    covered = np.mean((intervals[:, 0] < 0.05) & (intervals[:, 1] > 0.05))
    assert 0.92 < covered < 0.995
