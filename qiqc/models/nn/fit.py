"""Train one network: epochs, validation, early stopping, and resuming after an interruption."""

import math
import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from qiqc.core.errors import QiqcError
from qiqc.core.machine import cores
from qiqc.core.progress import bar, log
from qiqc.models.architecture import Architecture
from qiqc.models.nn.body import Body
from qiqc.models.nn.devices import announce_device
from qiqc.models.nn.hardware import product_precision, shard_count
from qiqc.models.nn.network import initial_arrays
from qiqc.models.nn.resume import DAMAGED, Progress, ResumePoint
from qiqc.models.nn.schedule import Clock, learning_rate_factor
from qiqc.models.nn.score import scorer_for
from qiqc.models.nn.steps import Stepper
from qiqc.models.nn.trainer import trainer_for
from qiqc.models.plan import Plan
from qiqc.models.training import OUTPUT_BIAS, TUNED_VECTORS, Arrays, Epoch, Fitted, Pass, TrainingData, TrainingJob

SCORING_SPEEDUP = 2  # scoring a row takes at most half as long as training on it
PRIOR_ROWS = 200_000  # enough to estimate the output's bias from
MOST_IF_CUT_SHORT = 0.99  # `Fitted.completed` is below 1 whenever the deadline changed the schedule
# A file to resume from is written after each epoch if it is small. A large one waits for enough work to be at stake.
SMALL_NETWORK = 2_000_000  # weights
SECONDS_AT_STAKE_PER_WEIGHT = 3e-6
ONE_AT_A_TIME = threading.Lock()  # members share a Trainer


def fit_network(
    body: type[Body], architecture: Architecture, plan: Plan, data: TrainingData, job: TrainingJob
) -> Fitted:
    """Train a network, and return the averaged weights of its best epoch.

    Args:
        body: The class of the network's body.
        architecture: Its sizes.
        plan: The epochs, the batch size and the other settings of the training.
        data: The task, and the texts to learn from and to validate on.
        job: The seed, the deadline and the file to resume from.

    Raises:
        QiqcError: If the training diverges or runs out of memory.
    """
    announce_device()
    try:
        with ONE_AT_A_TIME, ThreadPoolExecutor(min(shard_count(), cores())) as pool:
            return Training(body, architecture, plan, data, job).run(pool)
    except tf.errors.ResourceExhaustedError:
        raise QiqcError(
            f"{job.title} ran out of memory. Lower train.batch_size (now {plan.batch_size}) or text.max_len "
            f"(now {architecture.max_len}), and stop any other program that uses the GPU."
        ) from None


class Training:
    """One call of `fit_network`, whose arguments it takes."""

    def __init__(
        self, body: type[Body], architecture: Architecture, plan: Plan, data: TrainingData, job: TrainingJob
    ) -> None:
        self.body = body
        self.architecture = architecture
        self.plan = plan
        self.data = data
        self.job = job
        precision = product_precision(plan.precision)
        self.trainer = trainer_for(
            body, architecture, data.task.loss, precision, plan.tune_vectors, shard_count(), plan.adversarial
        )
        self.stepper = Stepper(self.trainer, plan, data, architecture.max_len, job.seed)
        self.valid_corpus = data.texts.corpus.take(data.valid_rows)
        rows_to_score = job.rows_to_score + len(data.valid_rows)
        self.clock = Clock(job.deadline, scoring_steps=rows_to_score / plan.batch_size / SCORING_SPEEDUP)
        self.history: list[Pass] = []
        self.saved_at = time.monotonic()
        self.schedule_done = 0.0  # the share of the learning-rate schedule
        self.best_arrays: Arrays = {}
        self.best_logits = np.zeros(0)

    def run(self, pool: Executor) -> Fitted:
        if not self.resume():
            self.trainer.start_from(self.initial_weights())
        while True:
            epoch = len(self.history) + 1
            trained = self.train_epoch(epoch, pool)
            if len(self.data.valid_rows):
                self.validate(trained)
            else:
                self.keep_unvalidated(trained)
            if self.job.after_epoch:
                self.job.after_epoch(self.validated_epochs(), self.plan.epochs)
            # While the learning rate is high the validation loss wanders, so patience counts from half way.
            epochs_without_gain = epoch - max(self.best_epoch(), self.plan.epochs // 2)
            if self.schedule_done >= 1 or epoch >= self.plan.epochs or epochs_without_gain >= self.plan.patience:
                return self.result()
            if not self.clock.cut_short and self.is_worth_saving():
                self.save()

    def initial_weights(self) -> Arrays:
        weights = initial_arrays(self.body, self.architecture, self.job.seed)
        sample = self.data.rows[:: math.ceil(len(self.data.rows) / PRIOR_ROWS)]
        weights[OUTPUT_BIAS] = self.data.task.prior_logits(self.data.targets[sample]).astype(np.float32)
        return weights | self.data.pretrained

    def train_epoch(self, epoch: int, pool: Executor) -> Pass:
        started = time.monotonic()
        steps = self.stepper.steps_of(epoch)
        losses = []
        rows = 0
        with bar(f"{self.job.title}, epoch {epoch}", len(self.data.rows), " rows") as progress_bar:
            for index, shards in enumerate(steps):
                epochs_done = epoch - 1 + (index + 0.5) / len(steps)
                progress = self.clock.progress(epochs_done / self.plan.epochs)
                if progress >= 1 and index > 0:
                    break
                losses += self.stepper.take_step(shards, learning_rate_factor(min(progress, 1)), len(steps), pool)
                step_rows = sum(len(shard.rows) for shard in shards)
                rows += step_rows
                progress_bar.update(step_rows)
        # The losses are read only now, so that no step waits for the device.
        loss = sum(map(float, losses)) / rows
        self.schedule_done = progress
        return Pass(epoch=epoch, loss=loss, rows=rows, seconds=time.monotonic() - started)

    def averaged_arrays(self) -> Arrays:
        arrays = self.trainer.averaged_weights()
        if self.plan.tune_vectors:
            # They are stored, and so scored, in the type that they came in.
            arrays[TUNED_VECTORS] = self.stepper.vectors.astype(self.stepper.given_vector_dtype)
        return arrays

    def validate(self, trained: Pass) -> None:
        """Score the averaged weights on the validation rows, and keep them if they are the best so far."""
        task = self.data.task
        arrays = self.averaged_arrays()
        scorer = scorer_for(self.body, self.architecture)
        vectors = arrays.get(TUNED_VECTORS, self.stepper.vectors)
        logits = scorer.logits(scorer.tensors(arrays), vectors, self.valid_corpus)
        self.check_finite(logits)
        record = Epoch(
            **trained.as_json(),
            valid_loss=task.calibrated_loss(logits, self.data.valid_targets),
            ap=task.ranking_score(self.data.valid_targets, task.link(logits)),
        )
        self.history.append(record)
        if self.best_epoch() == record.epoch:
            self.best_arrays = arrays
            self.best_logits = logits
        self.announce(record, f"validation loss {record.valid_loss:.4f} and {task.ranking_name} {record.ap:.4f}, ")

    def keep_unvalidated(self, trained: Pass) -> None:
        self.best_arrays = self.averaged_arrays()
        self.check_finite(self.best_arrays[OUTPUT_BIAS])
        self.history.append(trained)
        self.announce(trained)

    def check_finite(self, numbers: np.ndarray) -> None:
        if not np.isfinite(numbers).all():
            epoch = len(self.history) + 1
            raise QiqcError(f"{self.job.title} diverged in epoch {epoch}. Lower train.learning_rate.")

    def announce(self, trained: Pass, validation: str = "") -> None:
        log.info(
            f"{self.job.title}: epoch {trained.epoch}/{self.plan.epochs}, loss {trained.loss:.4f}, "
            f"{validation}{trained.rows / trained.seconds:,.0f} rows/s"
        )

    def validated_epochs(self) -> list[Epoch]:
        return [record for record in self.history if isinstance(record, Epoch)]

    def best_epoch(self) -> int:
        """By the validation loss after calibration. On a few thousand rows, a ranking score is too noisy."""
        # A student comes ever nearer to its teacher, so an earlier epoch that validates better was only lucky.
        if self.data.taught or self.job.keep_last_epoch or not len(self.data.valid_rows):
            return len(self.history)
        return min(self.validated_epochs(), key=lambda record: record.valid_loss).epoch

    def result(self) -> Fitted:
        rows = sum(record.rows for record in self.history)
        seconds = sum(record.seconds for record in self.history)
        completed = 1.0
        if self.clock.cut_short:
            completed = min(MOST_IF_CUT_SHORT, rows / self.plan.epochs / len(self.data.rows))
        return Fitted(
            arrays=self.best_arrays,
            rows_per_second=rows / seconds,
            completed=completed,
            valid_logits=self.best_logits if len(self.data.valid_rows) else None,
            history=tuple(self.validated_epochs()),
            best_epoch=self.best_epoch(),
        )

    def is_worth_saving(self) -> bool:
        weights = sum(weight.shape.num_elements() for weight in self.trainer.weights.values())
        return weights < SMALL_NETWORK or time.monotonic() - self.saved_at > weights * SECONDS_AT_STAKE_PER_WEIGHT

    def save(self) -> None:
        progress = Progress(steps_taken=self.stepper.steps_taken, history=tuple(self.history))
        tuning = self.stepper.vector_optimiser.snapshot() if self.plan.tune_vectors else {}
        point = ResumePoint(progress, self.trainer.snapshot(), tuning, self.best_arrays, self.best_logits)
        point.save(self.job.resume_file)
        self.saved_at = time.monotonic()

    def resume(self) -> bool:
        """Take up an interrupted training. Returns whether there was one."""
        if not self.job.resume_file.exists():
            return False
        try:
            point = ResumePoint.load(self.job.resume_file)
        except DAMAGED:
            log.warning("%s: the file to resume from is damaged, so training starts again", self.job.title)
            return False
        self.trainer.restore(point.trainer)
        if self.plan.tune_vectors:
            self.stepper.vector_optimiser.restore(point.tuning)
        self.stepper.steps_taken = point.progress.steps_taken
        self.history = list(point.progress.history)
        self.best_arrays = point.best_arrays
        self.best_logits = point.best_logits
        log.info("%s: resuming after epoch %d", self.job.title, len(self.history))
        return True
