"""Train one network: its steps, early stopping, and resuming from the last epoch."""

import json
import math
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.core.files import replacing
from qiqc.core.machine import cores
from qiqc.core.progress import bar, log
from qiqc.data.text import Corpus
from qiqc.models.architecture import Architecture
from qiqc.models.nn import GPUS, batches
from qiqc.models.nn.network import initial_arrays, product_precision
from qiqc.models.nn.schedule import Clock, learning_rate_factor
from qiqc.models.nn.score import network_logits
from qiqc.models.nn.trainer import trainer_for
from qiqc.models.plan import Plan
from qiqc.tasks.decision import calibrated_loss
from qiqc.tasks.metrics import mean_average_precision, softmax

# On a CPU each half of a batch gets its own thread: a step's products are too small to share well.
# The count is fixed, not the machine's, because it shapes the result.
SHARDS = 1 if GPUS else 2
VECTOR_RATE = 0.1
AVERAGED_EPOCHS = 0.5
REPORT = "{}: epoch {epoch}/{}, loss {loss:.4f}, validation loss {valid_loss:.4f} and AP {ap:.4f}, {:,.0f} rows/s"
ONE_AT_A_TIME = threading.Lock()  # members share a Trainer


@dataclass(frozen=True)
class Lesson:
    """What a network learns from, and is checked on."""

    corpus: Corpus  # its tokens are rows of `vectors`
    vectors: np.ndarray
    rows: np.ndarray
    targets: np.ndarray  # [texts in the corpus, classes]
    valid: Corpus
    valid_labels: np.ndarray
    pretrained: dict[str, np.ndarray]
    taught: bool = False


@dataclass
class Fitted:
    """The best epoch so far."""

    keep_last: bool  # a student comes ever nearer its teacher, so an earlier epoch that validates better was lucky
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # with `vectors`, if they were tuned
    valid_logits: np.ndarray = field(default_factory=lambda: np.zeros(0))
    history: list[dict[str, Any]] = field(default_factory=list)
    share: float = 1.0  # of the planned steps, where a deadline cut them

    @property
    def best_epoch(self) -> int:
        """By the validation loss after calibration. On a few thousand rows, AP is too noisy to choose by."""
        if self.keep_last:
            return len(self.history)
        return int(min(self.history, key=lambda epoch: epoch["valid_loss"])["epoch"])


class Fit:
    def __init__(self, architecture: Architecture, plan: Plan, lesson: Lesson, seed: int, title: str) -> None:
        self.architecture, self.plan, self.lesson, self.seed, self.title = architecture, plan, lesson, seed, title
        self.trainer = trainer_for(architecture, product_precision(plan.precision), plan.tune_vectors, SHARDS)
        self.vectors = lesson.vectors.astype(self.trainer.vector_type, copy=plan.tune_vectors)
        self.squares = np.full(len(self.vectors), 1e-3, np.float32)  # AdaGrad's sum, one for each word
        self.lengths = np.minimum(lesson.corpus.lengths[lesson.rows], architecture.max_len)
        self.fitted, self.step = Fitted(keep_last=lesson.taught), 0
        # XLA compiles for each shape, so the counts of words and texts are rounded up to these.
        self.room_for_words = self.room_for_texts = 1
        if self.trainer.network.packed:
            sample = self.layouts(epoch=0)[:200]
            words = max(len(np.unique(batches.fill(layout, lesson.corpus).tokens)) for layout in sample)
            self.room_for_words = 64 * math.ceil((words * 1.02 + 8) / 64)
            self.room_for_texts = 64 * math.ceil(max(len(layout.rows) for layout in sample) * 1.25 / 64)

    def layouts(self, epoch: int) -> list[batches.Layout]:
        rng = np.random.default_rng([self.seed, epoch])
        rows, size, steps = self.lesson.rows, math.ceil(self.plan.batch_size / SHARDS), self.architecture.max_len
        if self.trainer.network.packed:
            lanes = max(1, round(size * float(self.lengths.mean()) / steps))
            return batches.packed(rows, self.lengths, lanes, steps, rng)
        return batches.one_to_a_lane(rows, self.lengths, size, rng.permutation(len(rows)))

    def run(self, checkpoint: Path, deadline: float | None, rows_to_score: int) -> Fitted:
        """`rows_to_score` will follow the training, and must fit before the deadline too."""
        fresh = initial_arrays(self.architecture, self.seed) | self.lesson.pretrained
        clock = Clock(deadline, (rows_to_score + len(self.lesson.valid)) / self.plan.batch_size / 2)
        history = self.fitted.history
        with ONE_AT_A_TIME, ThreadPoolExecutor(min(SHARDS, cores())) as pool:
            self.trainer.start_from(self.resume(checkpoint) or {f"weights/{name}": x for name, x in fresh.items()})
            finished = False
            while not finished:
                epoch, started = len(history) + 1, time.monotonic()
                loss, rows, progress = self.train_epoch(epoch, clock, pool)
                seconds = time.monotonic() - started
                self.validate({"epoch": epoch, "loss": loss, "rows": rows, "seconds": seconds})
                log.info(REPORT.format(self.title, self.plan.epochs, rows / seconds, **history[-1]))
                # While the learning rate is high the score wanders, so patience counts from half way.
                stale = epoch - max(self.fitted.best_epoch, self.plan.epochs // 2)
                finished = progress >= 1 or epoch == self.plan.epochs or stale >= self.plan.patience
                if not finished and not clock.hurried:
                    self.save(checkpoint)
        if clock.hurried:
            seen = sum(epoch["rows"] for epoch in history)
            self.fitted.share = min(0.99, seen / self.plan.epochs / len(self.lengths))
        return self.fitted

    def train_epoch(self, epoch: int, clock: Clock, pool: ThreadPoolExecutor) -> tuple[float, int, float]:
        """Returns the mean loss, the rows seen and the schedule's progress."""
        layouts = self.layouts(epoch)
        layouts += layouts[: -len(layouts) % SHARDS]
        steps, losses, rows = len(layouts) // SHARDS, [], 0
        with bar(f"{self.title}, epoch {epoch}", len(self.lengths), " rows") as shown:
            for i in range(steps):
                progress = clock.progress((epoch - 1 + (i + 0.5) / steps) / self.plan.epochs)
                if progress >= 1 and i:
                    break
                self.step += 1
                shards = layouts[i * SHARDS : (i + 1) * SHARDS]
                results = list(pool.map(self.gradients, shards, range(SHARDS)))
                self.update(results, learning_rate_factor(min(progress, 1)), steps)
                losses += [gradients[0] for _, gradients in results]
                rows += sum(len(shard.rows) for shard in shards)
                shown.update(rows - shown.n)
        return sum(map(float, losses)) / rows, rows, progress

    def gradients(self, layout: batches.Layout, shard: int) -> tuple[np.ndarray, list[Any]]:
        # Noise comes from the step's number, so a resumed run repeats an unbroken one.
        rng, plan = np.random.default_rng([self.seed, self.step, shard, 1]), self.plan
        batch = batches.drop_words(batches.fill(layout, self.lesson.corpus), plan.word_dropout, rng)
        words, batch = batches.distinct_words(batch)
        vectors = self.vectors[batches.pad_rows(words, self.room_for_words)]
        targets = batches.pad_rows(self.lesson.targets[layout.rows], self.room_for_texts)

        def mask(rate: float, *shape: int) -> np.ndarray:
            return (rng.random(shape, np.float32) >= rate) * np.float32(1 / (1 - rate))

        # One mask of channels serves the whole shard, so that each distinct word is projected once.
        masks = (
            mask(plan.vector_dropout, vectors.shape[1]),
            mask(plan.dropout, len(targets), self.trainer.network.body.width),
        )
        return words, self.trainer.gradients(vectors, batch, targets, *masks)

    def update(self, results: list[tuple[np.ndarray, list[Any]]], factor: float, steps_per_epoch: int) -> None:
        tuned = self.plan.tune_vectors
        # The running average of the weights is a plain mean at first, so it holds nothing of the start.
        forgetting = 1 / max(1, min(self.step, steps_per_epoch * AVERAGED_EPOCHS))
        numbers = np.array([self.plan.learning_rate * factor, self.step, forgetting], np.float32)
        self.trainer.update([gradients[1 : len(gradients) - tuned] for _, gradients in results], numbers)
        for words, gradients in results if tuned else []:
            # AdaGrad on the batch's own words: Adam would touch the whole vocabulary at every step.
            gradient = gradients[-1].numpy()[: len(words)]
            self.squares[words] += np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1]
            self.vectors[words] -= gradient * (VECTOR_RATE * factor / np.sqrt(self.squares[words]))[:, None]

    def validate(self, record: dict[str, Any]) -> None:
        arrays = self.trainer.arrays("average/")
        if self.plan.tune_vectors:
            arrays["vectors"] = self.vectors.astype(self.lesson.vectors.dtype)
        logits = network_logits(self.architecture, arrays, self.vectors, self.lesson.valid)
        if not np.isfinite(logits).all():
            raise QiqcError(f"{self.title} diverged in epoch {record['epoch']}. Lower train.learning_rate.")
        ap = mean_average_precision(self.lesson.valid_labels, softmax(logits))
        self.fitted.history.append(record | {"ap": ap, "valid_loss": calibrated_loss(logits, self.lesson.valid_labels)})
        if self.fitted.best_epoch == record["epoch"]:
            self.fitted.arrays, self.fitted.valid_logits = arrays, logits

    def save(self, checkpoint: Path) -> None:
        arrays = self.trainer.arrays() | {f"best/{name}": array for name, array in self.fitted.arrays.items()}
        arrays |= {"vectors": self.vectors, "squares": self.squares} if self.plan.tune_vectors else {}
        arrays |= {
            "valid_logits": self.fitted.valid_logits,
            "progress": np.array(json.dumps([self.step, self.fitted.history])),
        }
        with replacing(checkpoint) as temporary:
            np.savez(temporary, allow_pickle=False, **arrays)

    def resume(self, checkpoint: Path) -> dict[str, np.ndarray] | None:
        """Take up an interrupted run, and return the Trainer's part of it."""
        if not checkpoint.exists():
            return None
        try:
            with checkpoint.open("rb") as file:
                arrays = dict(np.load(file))
            self.step, self.fitted.history[:] = json.loads(str(arrays["progress"]))
        except (zipfile.BadZipFile, ValueError, EOFError, KeyError, OSError):
            log.warning("%s: the checkpoint is damaged, so training starts again", self.title)
            return None
        self.vectors, self.squares = arrays.get("vectors", self.vectors), arrays.get("squares", self.squares)
        self.fitted.arrays = {name.removeprefix("best/"): x for name, x in arrays.items() if name.startswith("best/")}
        self.fitted.valid_logits = arrays["valid_logits"]
        log.info("%s: resuming after epoch %d", self.title, len(self.fitted.history))
        return arrays
