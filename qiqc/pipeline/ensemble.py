"""Train a lineup's members within the time, keep the useful models, and refit them on every row."""

import contextlib
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from qiqc.core import machine
from qiqc.core.cache import Entry
from qiqc.core.errors import QiqcError
from qiqc.core.progress import log
from qiqc.models.kinds import kind_of
from qiqc.models.lineup import Lineup
from qiqc.pipeline.jobs import cpu_jobs_for
from qiqc.pipeline.members import Members, part_of_the_time
from qiqc.pipeline.runs import trained_member
from qiqc.pipeline.schedule import Schedule, final_members_for, members_of, on_shared_folds, required_models
from qiqc.pipeline.workers import Processes, ThisProcess, Workers
from qiqc.stages.artifacts.member import MemberId
from qiqc.stages.blend import useful_models

# Of a time budget, this much is kept back for blending, tuning the threshold and writing the submission.
RESERVED_SHARE = 0.02
RESERVED_SECONDS = 3
RESERVED_SECONDS_PER_ROW = 1e-5
FINAL_MEMBERS_WORK = 1.4  # over that of one fold's, since they have more rows and score the test table


@dataclass(frozen=True)
class Resources:
    """Where members are trained. None of this changes a result."""

    jobs: int | None = None
    cluster: str | None = None
    started: float = field(default_factory=time.time)  # when the time budget began

    def open_workers(self, networks: int, cpu_jobs: int) -> Workers:
        """For so many `networks`. Without `jobs` there is one for each GPU, or else `cpu_jobs`."""
        if self.jobs is not None and self.jobs < 1:
            raise QiqcError(f"--jobs {self.jobs}: give 1 or more.")
        if self.cluster:
            from qiqc.pipeline.cluster import Cluster

            return Cluster(self.cluster, self.jobs)
        slots = min(self.jobs or len(machine.gpus()) or cpu_jobs, networks)
        return Processes(slots) if slots > 1 else ThisProcess()


@dataclass(frozen=True)
class Ensemble:
    validated: list[Entry]  # the members of the folds
    final: list[Entry]  # those that were refitted on every row, if any
    dropped: list[Entry]  # those that were trained, but are no part of the blend
    missing: int  # the members that there was no time for

    @property
    def cut_short(self) -> bool:
        entries = [*self.validated, *self.final, *self.dropped]
        return bool(self.missing) or any(trained_member(entry).summary.cut_short for entry in entries)


def train_ensemble(members: Members, lineup: Lineup, resources: Resources) -> Ensemble:
    settings = members.settings.train
    wanted = members_of(lineup, members.dataset.folds, settings)
    deadline = _deadline(settings.time_budget, resources.started, len(members.dataset))
    folds_deadline = deadline
    if lineup.refit:
        folds = min([members.dataset.folds, *lineup.fold_limits.values()])
        folds_deadline = part_of_the_time(deadline, folds / (folds + FINAL_MEMBERS_WORK))
    required = required_models(lineup, settings)
    trained = _train(members, wanted, required, folds_deadline, resources)

    kept = trained
    if lineup.automatic:
        # The best effort keeps whatever helps at all, and the blend gives the rest no weight.
        models = useful_models(members.dataset, list(map(trained_member, trained.values())), settings.effort != "best")
        kept = {member: entry for member, entry in trained.items() if member.model in models}
    kept = on_shared_folds(kept, required)
    final = _train(members, final_members_for(kept), lineup.models, deadline, resources) if lineup.refit else {}

    # The seeds that only fill a time budget are not missed.
    needed = [member for member in wanted if member.seed < settings.seed + (settings.seeds or 1)]
    return Ensemble(
        validated=list(kept.values()),
        final=list(final.values()),
        dropped=[entry for member, entry in trained.items() if member not in kept],
        missing=sum(member not in trained for member in needed),
    )


def _train(
    members: Members, wanted: list[MemberId], required: Collection[str], deadline: float | None, resources: Resources
) -> dict[MemberId, Entry]:
    recipes = {member: members.recipe(member) for member in wanted}
    opened = {member: members.cache.open(recipe.stage, recipe.key) for member, recipe in recipes.items()}
    cached = {member: entry for member, entry in opened.items() if entry}
    if len(cached) == len(wanted):
        return cached
    waiting = [member for member in wanted if member not in cached]
    networks = sum(kind_of(member.model).iterative for member in waiting)
    with contextlib.closing(resources.open_workers(networks, cpu_jobs_for(members, waiting, deadline))) as workers:
        train = partial(members.train, workers)
        pretrain = partial(members.pretrain, workers)
        schedule = Schedule(wanted, required, cached, train, pretrain, workers.slots, deadline)
        return schedule.run(workers.close)


def _deadline(budget: float | None, started: float, rows: int) -> float | None:
    if budget is None:
        return None
    reserved = RESERVED_SHARE * budget + RESERVED_SECONDS + RESERVED_SECONDS_PER_ROW * rows
    deadline = started + budget - reserved
    if deadline < time.time():
        log.warning("time budget: preparing the data used it up, so training is as short as it can be")
    return deadline
