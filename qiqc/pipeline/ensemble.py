"""Which members to train, in what order, and how many fit in the time."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed

from qiqc.core.cache import Entry
from qiqc.core.settings import TrainSettings
from qiqc.core.progress import log
from qiqc.stages.train import Member

SEEDS_UNDER_A_BUDGET = 20  # at most; an average of more gains nothing that can be measured
MARGIN = 1.1  # on the time that a model's slowest member took


def members_of(models: tuple[str, ...], folds: int, settings: TrainSettings) -> list[Member]:
    """Every model on one fold before the next fold, and every fold before the next seed.

    So wherever a time budget stops the list, what came before is a usable ensemble.
    """
    seeds = settings.seeds or (SEEDS_UNDER_A_BUDGET if settings.time_budget else 1)
    taught = settings.teacher is not None
    ordered = sorted(dict.fromkeys(models), key=lambda model: model != "linear")  # it cannot hurry, so it goes first
    return [
        Member(model, fold, 0) if model == "linear" else Member(model, fold, settings.seed + repeat, taught)
        for repeat in range(seeds)
        for fold in range(folds)
        for model in ordered
        if not (repeat and model == "linear")  # it has no seed to vary
    ]


class Schedule:
    """Hands members to `slots` threads, for as long as the next one should end before the deadline."""

    def __init__(
        self,
        members: list[Member],
        cached: dict[Member, Entry],
        train: Callable[[Member, float | None], Entry],
        slots: int,
        deadline: float | None,
    ) -> None:
        self.members, self.done, self.train, self.slots, self.deadline = members, dict(cached), train, slots, deadline
        self.models = {member.model for member in members}
        self.first_round = members[: len(self.models)]
        self.waiting = [member for member in members if member not in cached]
        self.seconds: dict[str, float] = {}  # by model, for its latest member
        self.lock = threading.Lock()

    def run(self, stop_workers: Callable[[], None]) -> list[Entry]:
        if self.slots == 1:
            self.work()  # in the main thread, which Ctrl-C interrupts
        else:
            with ThreadPoolExecutor(self.slots) as pool:
                try:
                    for thread in as_completed([pool.submit(self.work) for _ in range(self.slots)]):
                        thread.result()
                finally:
                    self.waiting = []
                    stop_workers()
        return self.usable()

    def work(self) -> None:
        while turn := self.next():
            started = time.monotonic()
            self.done[turn[0]] = self.train(*turn)
            self.seconds[turn[0].model] = time.monotonic() - started

    def next(self) -> tuple[Member, float | None] | None:
        with self.lock:
            if not self.waiting:
                return None
            member = self.waiting.pop(0)
            if self.deadline is None:
                return member, None
            now = time.time()
            if member in self.first_round:  # these must be trained, so they share what time there is
                turns = math.ceil((1 + sum(other in self.first_round for other in self.waiting)) / self.slots)
                return member, now + (self.deadline - now) / turns
            if now + MARGIN * self.estimate(member.model) < self.deadline:
                return member, self.deadline
            log.info("time budget: no time for another %s", member.model)
            self.waiting = []
            return None

    def estimate(self, model: str) -> float:
        """From this command's latest member of the model, or else from one in the cache."""
        earlier = [entry for member, entry in list(self.done.items()) if member.model == model]
        if not earlier:
            return 0
        return float(self.seconds.get(model, earlier[-1].manifest["seconds"]) / max(earlier[-1].summary["share"], 0.01))

    def usable(self) -> list[Entry]:
        """The members of the folds that have every model. Without a deadline, that is all of them."""
        done = [member for member in self.members if member in self.done]
        fit = [m for m in done if m in self.first_round or self.done[m].summary["share"] > 0.5]
        whole = {fold for fold in {m.fold for m in fit} if {m.model for m in fit if m.fold == fold} == self.models}
        return [self.done[member] for member in fit if member.fold in whole]
