"""Which members to train, in what order, and how many fit in the time."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass

from qiqc.core.cache import Entry
from qiqc.core.progress import log
from qiqc.core.settings import TrainSettings
from qiqc.models.kinds import KINDS
from qiqc.stages.artifacts.member import MemberId, MemberSummary

SEEDS_UNDER_A_BUDGET = 20  # at most; an average of more gains nothing that can be measured
TIME_MARGIN = 1.1  # on the time that a model's latest member took
USABLE_FROM = 0.5  # of its planned training; a member that got less would drag the others down


def members_of(models: tuple[str, ...], folds: int, settings: TrainSettings) -> list[MemberId]:
    """Every model on one fold before the next fold, and every fold before the next seed.

    Wherever a time budget stops the list, what came before is then a usable ensemble.
    """
    seeds = settings.seeds or (SEEDS_UNDER_A_BUDGET if settings.time_budget else 1)
    # A model that cannot be hurried goes first, and the others share the time that it leaves.
    ordered = sorted(dict.fromkeys(models), key=lambda model: KINDS[model].iterative)
    members = []
    for repeat in range(seeds):
        for fold in range(folds):
            for model in ordered:
                if KINDS[model].iterative:
                    taught = settings.teacher is not None
                    members.append(MemberId(model=model, fold=fold, seed=settings.seed + repeat, taught=taught))
                elif repeat == 0:
                    members.append(MemberId(model=model, fold=fold, seed=0))
    return members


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
        self._models = {member.model for member in members}
        self._essential = members[: len(self._models)]  # one of each model, on the first fold
        self._waiting = [member for member in members if member not in cached]
        self._latest_seconds: dict[str, float] = {}  # by model
        self._lock = threading.Lock()

    def run(self, stop_workers: Callable[[], None]) -> dict[MemberId, Entry]:
        """Train what there is time for, and return the members that the ensemble can use."""
        if self._slots == 1:
            self._work()  # in the main thread, which Ctrl-C interrupts
            return self._usable()
        with ThreadPoolExecutor(self._slots) as pool:
            try:
                for thread in as_completed([pool.submit(self._work) for _ in range(self._slots)]):
                    thread.result()
            finally:
                self._waiting = []
                stop_workers()
        return self._usable()

    def _work(self) -> None:
        while turn := self._next_turn():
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
        """The members of the folds that have every model. Without a deadline, that is all of them."""
        trained = [
            member
            for member in self._members
            if member in self._done and (member in self._essential or _completed(self._done[member]) > USABLE_FROM)
        ]
        models_by_fold: dict[int, set[str]] = {}
        for member in trained:
            models_by_fold.setdefault(member.fold, set()).add(member.model)
        return {member: self._done[member] for member in trained if models_by_fold[member.fold] == self._models}


def _completed(entry: Entry) -> float:
    return MemberSummary.model_validate(entry.manifest.summary).completed
