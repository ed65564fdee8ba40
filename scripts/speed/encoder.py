"""Hold qiqc's encoder against PyTorch with transformers: its outputs, then its speed, in turns.

    python scripts/encoder_check.py TORCH_PYTHON TRAIN_CSV CHECKPOINT...

TORCH_PYTHON is a Python that has torch, transformers and pandas. Only the first checkpoint is timed.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from running import seconds

from qiqc.core.settings import TrainSettings
from qiqc.models.checkpoint import PieceTokenizer, load_checkpoint
from qiqc.models.nn import fit
from qiqc.models.nn.network import initial_arrays
from qiqc.models.nn.score import network_logits
from qiqc.models.plan import plan_for

MAX_LEN, ROWS, ROUNDS = 82, 1536, 2


def main(python, table, *names):
    def reference(job, name, rows):
        script = Path(__file__).with_name("encoder_reference.py")
        return json.loads(
            subprocess.run([python, script, job, name, table, str(rows)], capture_output=True, check=True).stdout
        )

    texts = pd.read_csv(table, nrows=ROWS).question_text.tolist()
    for name in reversed(names):
        checkpoint = load_checkpoint(name)
        dim, corpus = checkpoint.vectors.shape[1], PieceTokenizer(checkpoint.tokenizer, MAX_LEN).encode(texts)
        weights = checkpoint.arrays | {"output/kernel": np.eye(dim), "output/bias": np.zeros(dim)}
        ours = network_logits(
            checkpoint.architecture(dim, MAX_LEN), weights, checkpoint.vectors, corpus.take(np.arange(16))
        )
        print(
            f"{name}: outputs differ by at most {np.abs(ours - reference('outputs', name, 16)).max():.1e}", flush=True
        )

    architecture = checkpoint.architecture(2, MAX_LEN)
    arrays = initial_arrays(architecture, 0) | checkpoint.arrays
    lesson = fit.Lesson(
        corpus, checkpoint.vectors, np.arange(ROWS), np.eye(2, dtype=np.float32)[np.arange(ROWS) % 2], corpus, None, {}
    )
    for precision in "float32", "bfloat16":
        plan = plan_for(architecture, TrainSettings(precision=precision), 50_000, pretrained=True)
        training = fit.Fit(architecture, plan, lesson, 0, name)
        training.trainer.start_from({f"weights/{key}": array for key, array in arrays.items()})
        jobs = {
            "train": lambda training=training: training.train_epoch(
                1, fit.Clock(None, 0), ThreadPoolExecutor(fit.SHARDS)
            ),
            "score": lambda: network_logits(architecture, arrays, checkpoint.vectors, corpus),
        }
        training.gradients(training.layouts(0)[0], 0), jobs["score"]()  # compile
        pairs = [
            ({job: ROWS / seconds(work) for job, work in jobs.items()}, reference(precision, name, ROWS))
            for _ in range(ROUNDS)
        ]
        for job in jobs:
            ours, theirs, ratio = (
                median(each) for each in zip(*((a[job], b[job], a[job] / b[job]) for a, b in pairs), strict=True)
            )
            print(
                f"{job}, {precision if job == 'train' else 'float32'}: {ratio:.2f}x (qiqc {ours:.0f} rows/s, "
                f"PyTorch {theirs:.0f})",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
