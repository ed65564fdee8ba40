"""Which members to train, in what order, and how many fit in the time."""

import itertools
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from qiqc.core.cache import Entry
from qiqc.core.errors import QiqcError, WorkerLost
from qiqc.core.progress import log
from qiqc.core.settings import TrainSettings
from qiqc.models.kinds import kind_of
from qiqc.models.lineup import Lineup
from qiqc.pipeline.workers import in_each_slot
from qiqc.stages.artifacts.member import ALL_ROWS, MemberId, MemberSummary

SEEDS_UNDER_A_BUDGET = 20  # at most; an average of more gains nothing that can be measured
TIME_MARGIN = 1.1  # on the time that a model's latest member took
USABLE_FROM = 0.5  # of its planned training; a member that got less would drag the others down


def required_models(lineup: Lineup, settings: TrainSettings) -> list[str]:
    """The models that a run cannot do without. A time budget may leave the others out."""
    return list(dict.fromkeys(lineup.models))[: settings.required_models]


def members_of(lineup: Lineup, folds: int, settings: TrainSettings) -> list[MemberId]:
    """The members in the order of training, so that a time budget can stop anywhere and leave a usable ensemble.

    The required models come first, fold by fold. Each other model follows on all its folds, and then the further seeds.
    """
    fills_the_budget = settings.time_budget and not (lineup.refit or lineup.automatic)
    seeds = settings.seeds or (SEEDS_UNDER_A_BUDGET if fills_the_budget else 1)
    # A model that cannot be hurried goes first, and the others share the time that it leaves.
    # An encoder needs far more than an equal share, so it goes last and gets all that remains.
    required = required_models(lineup, settings)
    required.sort(key=lambda model: (kind_of(model).iterative, kind_of(model).is_encoder))
    optional = [model for model in dict.fromkeys(lineup.models) if model not in required]

    turns = [(0, fold, model) for fold in range(folds) for model in required]
    turns += [(0, fold, model) for model in optional for fold in range(folds)]
    turns += itertools.product(range(1, seeds), range(folds), [*required, *optional])
    members = []
    for repeat, fold, model in turns:
        member = MemberId(model=model, fold=fold, seed=0, validates_only=lineup.refit)
        if fold >= lineup.fold_limits.get(model, folds):
            continue
        if kind_of(model).iterative:
            members.append(member.replace(seed=settings.seed + repeat, taught=settings.teacher is not None))
        elif repeat == 0:
            members.append(member)
    return members


def final_members_for(validated: Iterable[MemberId]) -> list[MemberId]:
    """One for each model and seed, to learn from every row."""
    return list(dict.fromkeys(member.replace(fold=ALL_ROWS, validates_only=False) for member in validated))


def on_shared_folds(trained: dict[MemberId, Entry], required: Collection[str]) -> dict[MemberId, Entry]:
    """The members that can be blended: on the folds that all the required models have, of the models that have them."""
    folds_by_model: dict[str, set[int]] = {}
    for member in trained:
        folds_by_model.setdefault(member.model, set()).add(member.fold)
    deciding = [folds for model, folds in folds_by_model.items() if model in required] or list(folds_by_model.values())
    shared = set.intersection(*deciding)
    return {
        member: entry
        for member, entry in trained.items()
        if member.fold in shared and shared <= folds_by_model[member.model]
    }


@dataclass(frozen=True)
class Turn:
    member: MemberId
    deadline: float | None


class Schedule:
    """Hands members to `slots` threads, for as long as the next one should end before the deadline.

    Args:
        members: In the order of training.
        required: The models whose first member is trained whatever the time.
        cached: The members that are trained already.
        train: Trains a member by a deadline.
        pretrain: Does the work that a member shares with the rest of its model. That is no guide to their time.
        slots: How many to train at a time.
        deadline: As `time.time()` counts, or None.
    """

    def __init__(
        self,
        members: list[MemberId],
        required: Collection[str],
        cached: dict[MemberId, Entry],
        train: Callable[[MemberId, float | None], Entry],
        pretrain: Callable[[MemberId, float | None], object],
        slots: int,
        deadline: float | None,
    ) -> None:
        self._members = members
        self._required = required
        self._done = dict(cached)
        self._train = train
        self._pretrain = pretrain
        self._slots = slots
        self._deadline = deadline
        models = {member.model for member in members if member.model in required}
        self._essential = members[: len(models)]  # one of each required model, on the first fold
        self._waiting = [member for member in members if member not in cached]
        self._latest_seconds: dict[str, float] = {}  # by model
        self._lock = threading.Lock()

    def run(self, stop_workers: Callable[[], None]) -> dict[MemberId, Entry]:
        """Train what there is time for, and return the members that the ensemble can use."""
        in_each_slot(self._slots, self._next_turn, self._take_turn, stop_workers)
        return self._usable()

    def _take_turn(self, turn: Turn) -> None:
        try:
            self._pretrain(turn.member, turn.deadline)
            started = time.monotonic()
            self._done[turn.member] = self._train(turn.member, turn.deadline)
            self._latest_seconds[turn.member.model] = time.monotonic() - started
        except (QiqcError, WorkerLost) as error:
            if self._deadline is None or turn.member.model in self._required:
                raise
            self._give_up_on(turn.member.model, error)

    def _give_up_on(self, model: str, error: Exception) -> None:
        """A run with a deadline may have no second try, so it still ends with what it has."""
        log.warning("%s The run goes on without more of %s.", error, model)
        with self._lock:
            self._waiting = [member for member in self._waiting if member.model != model]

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
