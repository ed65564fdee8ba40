"""Which members to train, in what order, and how many fit in the time."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from qiqc.core.cache import Entry
from qiqc.core.progress import log
from qiqc.core.settings import TrainSettings
from qiqc.models.kinds import KINDS
from qiqc.models.lineup import Lineup
from qiqc.pipeline.workers import in_each_slot
from qiqc.stages.artifacts.member import ALL_ROWS, MemberId, MemberSummary

SEEDS_UNDER_A_BUDGET = 20  # at most; an average of more gains nothing that can be measured
TIME_MARGIN = 1.1  # on the time that a model's latest member took
USABLE_FROM = 0.5  # of its planned training; a member that got less would drag the others down


def members_of(lineup: Lineup, folds: int, settings: TrainSettings) -> list[MemberId]:
    """Every model on one fold before the next fold, and every fold before the next seed.

    Wherever a time budget stops the list, what came before is then a usable ensemble.
    """
    fills_the_budget = settings.time_budget and not (lineup.refit or lineup.automatic)
    seeds = settings.seeds or (SEEDS_UNDER_A_BUDGET if fills_the_budget else 1)
    # A model that cannot be hurried goes first, and the others share the time that it leaves.
    # An encoder needs far more than an equal share, so it goes last and gets all that remains.
    ordered = sorted(dict.fromkeys(lineup.models), key=lambda model: (KINDS[model].iterative, KINDS[model].is_encoder))
    members = []
    for repeat, fold, model in itertools.product(range(seeds), range(folds), ordered):
        member = MemberId(model=model, fold=fold, seed=0, validates_only=lineup.refit)
        if fold >= lineup.fold_limits.get(model, folds):
            continue
        if KINDS[model].iterative:
            members.append(member.replace(seed=settings.seed + repeat, taught=settings.teacher is not None))
        elif repeat == 0:
            members.append(member)
    return members


def final_members_for(validated: Iterable[MemberId]) -> list[MemberId]:
    """One for each model and seed, to learn from every row."""
    return list(dict.fromkeys(member.replace(fold=ALL_ROWS, validates_only=False) for member in validated))


def on_shared_folds(trained: dict[MemberId, Entry]) -> dict[MemberId, Entry]:
    """The members of the folds that have every model. Only those can be blended."""
    models_by_fold: dict[int, set[str]] = {}
    for member in trained:
        models_by_fold.setdefault(member.fold, set()).add(member.model)
    models = {member.model for member in trained}
    return {member: entry for member, entry in trained.items() if models_by_fold[member.fold] == models}


@dataclass(frozen=True)
class Turn:
    member: MemberId
    deadline: float | None


class Schedule:
    """Hands members to `slots` threads, for as long as the next one should end before the deadline."""

    def __init__(
        self,
        members: list[MemberId],
        cached: dict[MemberId, Entry],
        train: Callable[[MemberId, float | None], Entry],
        slots: int,
        deadline: float | None,
    ) -> None:
        self._members = members
        self._done = dict(cached)
        self._train = train
        self._slots = slots
        self._deadline = deadline
        models = {member.model for member in members}
        self._essential = members[: len(models)]  # one of each model, on the first fold
        self._waiting = [member for member in members if member not in cached]
        self._latest_seconds: dict[str, float] = {}  # by model
        self._lock = threading.Lock()

    def run(self, stop_workers: Callable[[], None]) -> dict[MemberId, Entry]:
        """Train what there is time for, and return the members that the ensemble can use."""
        in_each_slot(self._slots, self._next_turn, self._take_turn, stop_workers)
        return self._usable()

    def _take_turn(self, turn: Turn) -> None:
        started = time.monotonic()
        self._done[turn.member] = self._train(turn.member, turn.deadline)
        self._latest_seconds[turn.member.model] = time.monotonic() - started

    def _next_turn(self) -> Turn | None:
        with self._lock:
            if not self._waiting:
                return None
            member = self._waiting.pop(0)
            if self._deadline is None:
                return Turn(member, None)
            now = time.time()
            if member in self._essential:
                # These must be trained, so they share what time there is.
                left = 1 + sum(other in self._essential for other in self._waiting)
                return Turn(member, now + (self._deadline - now) / math.ceil(left / self._slots))
            if now + TIME_MARGIN * self._expected_seconds(member.model) < self._deadline:
                return Turn(member, self._deadline)
            log.info("time budget: no time for another %s", member.model)
            self._waiting = []
            return None

    def _expected_seconds(self, model: str) -> float:
        """From this command's latest member of the model, or else from one in the cache."""
        earlier = [entry for member, entry in list(self._done.items()) if member.model == model]
        if not earlier:
            return 0
        seconds = self._latest_seconds.get(model, earlier[-1].manifest.seconds)
        return seconds / max(_completed(earlier[-1]), 0.01)

    def _usable(self) -> dict[MemberId, Entry]:
        """Without a deadline, that is all of them."""
        return {
            member: self._done[member]
            for member in self._members
            if member in self._done and (member in self._essential or _completed(self._done[member]) > USABLE_FROM)
        }


def _completed(entry: Entry) -> float:
    return MemberSummary.model_validate(entry.manifest.summary).completed
