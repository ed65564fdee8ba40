"""Run one model's trials, as many at a time as there are workers, until their number or the time is reached."""

import itertools
import math
import statistics
import threading
import time
from pathlib import Path

from qiqc.core.cache import Entry
from qiqc.core.digests import digest_of
from qiqc.core.errors import QiqcError
from qiqc.core.manifest import spell_setting
from qiqc.core.progress import log
from qiqc.core.records import Json
from qiqc.pipeline.runs import trained_member
from qiqc.pipeline.search.bench import Bench, discard
from qiqc.pipeline.search.judgement import expected_seconds
from qiqc.pipeline.search.pruning import OutOfTime, Pruned, Pruner, curve_of
from qiqc.pipeline.search.sampler import proposals
from qiqc.pipeline.search.space import Space
from qiqc.pipeline.search.trial import DEFAULTS, Trial, load_trials, save_trials
from qiqc.pipeline.workers import Workers, in_each_slot

EPOCH_WITH_VALIDATION = 1.3  # times the seconds of its training alone
search_log = log.getChild("search")  # It speaks while the members' own progress is hidden.


class Study:
    """The trials of one model in one space.

    Args:
        bench: Trains and scores them.
        space: What they may try.
        file: Holds those that have ended, in this command or an earlier one.
        count: How many are wanted besides the defaults, or None for as many as there is time for.
        deadline: When the trials and the judgement after them should be over, as `time.time()` counts.
    """

    def __init__(self, bench: Bench, space: Space, file: Path, count: int | None, deadline: float | None) -> None:
        self._bench = bench
        self._space = space
        self._file = file
        self._count = count
        self._deadline = deadline
        self._trials = {trial.number: trial for trial in load_trials(file)}  # the running ones too
        self._keys: dict[str, str] = {}  # `Bench.key`, by the digest of the settings
        self._slots = 1
        self._lock = threading.Lock()
        self._out_of_time = False
        self.used_up = False  # whether every choice in the space has been tried

    def ended(self) -> list[Trial]:
        return [trial for _, trial in sorted(self._trials.items()) if trial.state != "running"]

    def best(self) -> Trial:
        """Of equals, the earliest, so that the defaults win a tie."""
        return max(self._complete(), key=lambda trial: self._bench.metric.gain(trial.value or 0, 0))

    def run(self, workers: Workers) -> None:
        if self._trials:
            search_log.info("search %s: resuming after %d trial(s)", self._bench.model, len(self._trials))
        self._slots = workers.slots
        in_each_slot(workers.slots, self._next_trial, lambda trial: self._run_trial(trial, workers), workers.close)

    def _complete(self) -> list[Trial]:
        return [trial for trial in self.ended() if trial.state == "complete"]

    def _next_trial(self) -> Trial | None:
        with self._lock:
            number = next(number for number in itertools.count() if number not in self._trials)
            if number == DEFAULTS:
                settings: Json | None = {}
            elif (self._count is None or number <= self._count) and self._has_time():
                settings = self._untried_settings(number)
            else:
                return None
            if settings is None:
                self.used_up = True
                return None
            self._trials[number] = Trial(number=number, settings=settings)
            return self._trials[number]

    def _untried_settings(self, number: int) -> Json | None:
        trials = [trial for _, trial in sorted(self._trials.items())]
        tried = {self._key(trial.settings) for trial in trials}
        proposed = proposals(self._space, self._bench.metric, trials, self._bench.seed, number)
        return next((settings for settings in proposed if self._key(settings) not in tried), None)

    def _key(self, settings: Json) -> str:
        digest = digest_of(settings)
        if digest not in self._keys:
            self._keys[digest] = self._bench.key(settings)
        return self._keys[digest]

    def _trials_deadline(self) -> float | None:
        """This leaves time for the judgement, as far as the trials tell how long that will take."""
        defaults = self._trials[DEFAULTS]
        if self._deadline is None or defaults.state == "running":
            return self._deadline
        sides = [defaults, self.best()]
        return self._deadline - expected_seconds(self._bench, sides, self._slots) - len(sides) * self._usual_overhead()

    def _training_seconds(self, trial: Trial) -> float:
        return len(self._bench.folds(self._bench.seed)) * trial.member_seconds

    def _usual_overhead(self) -> float:
        """What a trial spends on compiling and scoring. The defaults do not count, since they start TensorFlow too."""
        others = [trial for trial in self._complete() if trial.number != DEFAULTS]
        return statistics.median([max(0, trial.seconds - self._training_seconds(trial)) for trial in others] or [0])

    def _has_time(self) -> bool:
        deadline = self._trials_deadline()
        if deadline is None:
            return True
        usual_training = statistics.median(list(map(self._training_seconds, self._complete())) or [0])
        return not self._out_of_time and time.time() + self._usual_overhead() + usual_training < deadline

    def _run_trial(self, trial: Trial, workers: Workers) -> None:
        started = time.monotonic()
        try:
            trial = self._trained(trial, workers)
        except Pruned as pruned:
            trial = trial.replace(state="pruned", curve=pruned.args[0])
        except OutOfTime:
            self._out_of_time = True  # The trial is not recorded, so a later command runs it again.
            return
        except QiqcError as error:
            if trial.number == DEFAULTS:
                raise QiqcError(f"The search has no defaults to judge against, since they fail: {error}") from None
            trial = trial.replace(state="failed", error=str(error))
        with self._lock:
            self._trials[trial.number] = trial.replace(seconds=time.monotonic() - started)
            save_trials(self._file, self.ended())
            self._announce(self._trials[trial.number])
        discard(self._bench.members(trial.settings), self._bench.folds(self._bench.seed))

    def _trained(self, trial: Trial, workers: Workers) -> Trial:
        bench = self._bench
        members = bench.members(trial.settings)
        first, *others = bench.folds(bench.seed)
        with self._lock:
            curves = [earlier.curve for earlier in self._complete() if earlier.curve]
            deadline = self._trials_deadline()
        if trial.number == DEFAULTS:
            curves, deadline = [], None  # The defaults must be complete, whatever the others did.

        entries = [members.train(workers, first, None, Pruner(curves, deadline))]
        entries += [members.train(workers, member, None, Pruner([], deadline)) for member in others]
        scored = bench.score(entries)
        value = bench.measure(scored.valid.targets, scored.valid.estimates, scored.rule).value
        if not math.isfinite(value):
            raise QiqcError(f"its {bench.metric.title} is {value}.")
        history = list(trained_member(entries[0]).summary.history)
        return trial.replace(
            state="complete",
            value=value,
            curve=curve_of(history, members.design(first).plan.epochs) if history else [],
            member_seconds=min(map(_seconds_once_compiled, entries)),
        )

    def _announce(self, trial: Trial) -> None:
        if trial.state == "complete":
            outcome = f"{self._bench.metric.title} {trial.value:.4f}"
            if trial.number != DEFAULTS and trial.number == self.best().number:
                outcome += ", the best so far"
        elif trial.state == "pruned":
            outcome = f"pruned after epoch {len(trial.curve)}"
        else:
            outcome = f"failed ({trial.error})"
        name = f"{self._bench.model} trial {trial.number}" + (f"/{self._count}" if self._count else "")
        settings = " ".join(f"{key}={spell_setting(value)}" for key, value in trial.settings.items())
        search_log.info("%s: %s; %.0f s; %s", name, outcome, trial.seconds, settings or "the defaults")


def _seconds_once_compiled(member: Entry) -> float:
    """On a small table, compiling takes far longer than training. It all falls before the second epoch."""
    history = trained_member(member).summary.history
    if len(history) < 2:
        return member.manifest.seconds
    return min(member.manifest.seconds, EPOCH_WITH_VALIDATION * len(history) * history[-1].seconds)
