"""Set a search's winner against the defaults, on the rows that were set aside.

The winner's score in the search is the best of many noisy ones, so it flatters. Both are trained again from new seeds,
since the winner may owe its place to the one seed that the trials share.
"""

import math
import queue
from dataclasses import dataclass

import numpy as np

from qiqc.core.cache import Entry
from qiqc.core.errors import QiqcError
from qiqc.core.records import Json, Record
from qiqc.models.kinds import kind_of
from qiqc.pipeline.members import Members
from qiqc.pipeline.schedule import final_members_for
from qiqc.pipeline.search.bench import Bench
from qiqc.pipeline.search.trial import Trial
from qiqc.pipeline.workers import Workers, in_each_slot
from qiqc.stages.artifacts.member import MemberId
from qiqc.tasks.scoring.intervals import Interval, difference_interval
from qiqc.tasks.scoring.measurement import Measurement, mean_of_rows

FEWEST_SEEDS = 3


class Judgement(Record):
    """The metric on the rows that were set aside. Each value is the mean over the seeds."""

    seeds: int
    defaults: float
    winner: float
    difference: float  # the winner's less the defaults'
    interval: Interval  # 95%, paired, allowing for both the rows and the seeds


class TrainingFailed(QiqcError):
    """One side could not be trained from a new seed."""


@dataclass(frozen=True)
class Turn:
    side: str
    members: Members
    member: MemberId


def seeds_for(bench: Bench) -> range:
    count = max(FEWEST_SEEDS, bench.defaults.settings.train.seeds or 0) if kind_of(bench.model).iterative else 1
    return range(bench.seed + 1, bench.seed + 1 + count)


def _wanted(bench: Bench, seed: int) -> list[MemberId]:
    folds = bench.folds(seed)
    return folds + final_members_for(folds) if bench.lineup.refit else folds


def expected_seconds(bench: Bench, sides: list[Trial], slots: int) -> float:
    """How long it would take to judge these trials, once their networks are compiled."""
    rounds = math.ceil(len(seeds_for(bench)) * len(_wanted(bench, bench.seed)) / slots)
    return rounds * sum(trial.member_seconds for trial in sides)


def judge(bench: Bench, winner: Json, targets: np.ndarray, groups: np.ndarray, workers: Workers) -> Judgement:
    """`winner` is the best trial's settings. `targets` and `groups` are those of the rows that were set aside."""
    sides = {"winner": bench.members(winner), "defaults": bench.defaults}
    wanted = [_wanted(bench, seed) for seed in seeds_for(bench)]
    turns = [Turn(side, members, member) for side, members in sides.items() for each in wanted for member in each]
    trained = _train(turns, workers)

    def measured(side: str, one_seed: list[MemberId]) -> Measurement:
        scored = bench.score([trained[side, member] for member in one_seed])
        return bench.measure(targets, scored.aside_estimates, scored.rule)

    winners = [measured("winner", one_seed) for one_seed in wanted]
    defaults = [measured("defaults", one_seed) for one_seed in wanted]
    return compare_seeds(winners, defaults, groups)


def _train(turns: list[Turn], workers: Workers) -> dict[tuple[str, MemberId], Entry]:
    waiting: queue.SimpleQueue[Turn | None] = queue.SimpleQueue()
    for turn in [*turns, *[None] * workers.slots]:  # each slot ends at a None
        waiting.put(turn)
    trained = {}
    failures: list[str] = []

    def take_turn(turn: Turn) -> None:
        # A failure is raised only at the end, since it would close the workers, which the next model needs.
        try:
            if not failures:
                trained[turn.side, turn.member] = turn.members.train(workers, turn.member, None)
        except QiqcError as error:
            failures.append(f"the {turn.side} failed from a new seed: {error}")

    in_each_slot(workers.slots, waiting.get, take_turn, workers.close)
    if failures:
        raise TrainingFailed(failures[0])
    return trained


def compare_seeds(winners: list[Measurement], defaults: list[Measurement], groups: np.ndarray) -> Judgement:
    """Each side has one measurement for each seed, all on the same rows.

    Other rows and other seeds would each move the difference, independently. So their margins add as squares.
    """
    winner = _mean(winners)
    default = _mean(defaults)
    by_rows = difference_interval(winner, default, groups)
    by_seeds = difference_interval(_seeds_as_rows(winners), _seeds_as_rows(defaults), None)
    margin = math.hypot(*((high - low) / 2 for low, high in (by_rows, by_seeds)))
    difference = winner.value - default.value
    return Judgement(
        seeds=len(winners),
        defaults=default.value,
        winner=winner.value,
        difference=difference,
        interval=(difference - margin, difference + margin),
    )


def _mean(by_seed: list[Measurement]) -> Measurement:
    changes = np.mean([measured.changes for measured in by_seed], axis=0)
    return Measurement(_seeds_as_rows(by_seed).value, changes, by_seed[0].support)


def _seeds_as_rows(by_seed: list[Measurement]) -> Measurement:
    return mean_of_rows(np.array([measured.value for measured in by_seed]))
