"""Hold qiqc's encoder against PyTorch with sentence-transformers: its outputs, or its speed in turns.

    python -m scripts.speed.encoder outputs TORCH_PYTHON TRAIN_CSV CHECKPOINT...
    python -m scripts.speed.encoder speed TORCH_PYTHON TRAIN_CSV CHECKPOINT [--rows 1536]

TORCH_PYTHON is a Python that has sentence-transformers. TRAIN_CSV is Quora's.
"""

import argparse
import functools
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from huggingface_hub import hf_hub_download

from qiqc.models.checkpoint import load_checkpoint, locate
from qiqc.models.nn.encoder import Encoder
from qiqc.models.nn.network import initial_arrays
from qiqc.models.nn.score import network_logits
from qiqc.models.nn.steps import Stepper
from qiqc.models.nn.trainer import Trainer
from qiqc.models.onnx.encoder import OnnxEncoder
from qiqc.models.onnx.score import Scorer
from qiqc.models.pieces import PieceTokenizer
from qiqc.models.plan import Plan
from qiqc.models.training import Texts, TrainingData

LONG = 160  # pieces; beyond MPNet's last bucket and ModernBERT's window
MAX_LEN = 82
BATCH = 64
SHARDS = 2
ROUNDS = 3


def reference(python, names, texts, max_len, precision=None):
    """The reference's summaries for each checkpoint or, given a `precision`, its rows a second."""
    for name in names:
        if not Path(name).is_dir():
            hf_hub_download(name, "tokenizer_config.json")  # qiqc does not read it
    folders = [str(locate(name)[0].parent) for name in names]
    job = json.dumps({"checkpoints": folders, "texts": texts, "max_len": max_len, "precision": precision})
    script = Path(__file__).with_name("encoder_reference.py")
    return json.loads(subprocess.run([python, script], input=job, stdout=subprocess.PIPE, text=True, check=True).stdout)


def compare_outputs(python, names, questions):
    texts = [*questions[:6], "", "Warum ist der Himmel blau? 天空为什么是蓝色的", " ".join(questions[:30])]
    for name, expected in zip(names, reference(python, names, texts, LONG), strict=True):
        checkpoint = load_checkpoint(name)
        dim = checkpoint.vectors.shape[1]
        architecture = checkpoint.architecture(dim, LONG)
        weights = checkpoint.arrays | {"output/kernel": np.eye(dim), "output/bias": np.zeros(dim)}
        corpus = PieceTokenizer(checkpoint.tokenizer, LONG).encode(texts)
        tensorflow = network_logits(Encoder, architecture, weights, checkpoint.vectors, corpus)
        onnx = Scorer(OnnxEncoder(architecture, weights)).logits(Texts(corpus, checkpoint.vectors))
        print(
            f"{name}: largest output {np.abs(expected).max():.2g}. Largest differences: "
            f"TensorFlow {np.abs(tensorflow - expected).max():.1e}, ONNX {np.abs(onnx - expected).max():.1e}, "
            f"between those two {np.abs(onnx - tensorflow).max():.1e}",
            flush=True,
        )


def stepper_for(checkpoint, corpus, precision, batch_size=BATCH, max_len=MAX_LEN, dropout=0.0):
    """A training on made-up labels, ready for its first step."""
    architecture = checkpoint.architecture(2, max_len)
    architecture = architecture.replace(sizes=checkpoint.sizes.replace(dropout=dropout))
    rows = np.arange(len(corpus))
    data = TrainingData(
        task=None,  # A step does not read it.
        texts=Texts(corpus, checkpoint.vectors),
        rows=rows,
        targets=np.eye(2, dtype=np.float32)[rows % 2],
        weights=np.ones(len(rows), np.float32),
        valid_rows=rows[:0],
        valid_targets=rows[:0],
    )
    trainer = Trainer(Encoder, architecture, "softmax", precision, tune_vectors=False, shards=SHARDS)
    trainer.start_from(initial_arrays(Encoder, architecture, 0) | checkpoint.arrays)
    plan = Plan(epochs=1, batch_size=batch_size, learning_rate=1e-5, dropout=0.0)
    return Stepper(trainer, plan, data, max_len, seed=0)


def train(stepper, count=None):
    steps = stepper.steps_of(1)
    with ThreadPoolExecutor(SHARDS) as pool:
        for shards in steps[:count]:
            stepper.take_step(shards, 1.0, len(steps), pool)


def rate(work, rows):
    started = time.monotonic()
    work()
    return rows / (time.monotonic() - started)


def compare_speed(python, name, texts):
    checkpoint = load_checkpoint(name)
    corpus = PieceTokenizer(checkpoint.tokenizer, MAX_LEN).encode(texts)
    architecture = checkpoint.architecture(2, MAX_LEN)
    weights = initial_arrays(Encoder, architecture, 0) | checkpoint.arrays
    score = functools.partial(network_logits, Encoder, architecture, weights, checkpoint.vectors, corpus)
    score()  # This compiles it.
    for precision in "float32", "bfloat16":
        stepper = stepper_for(checkpoint, corpus, precision)
        train(stepper, count=1)
        jobs = {"train": functools.partial(train, stepper)} | ({"score": score} if precision == "float32" else {})
        ours = []
        theirs = []
        for _ in range(ROUNDS):
            ours.append({job: rate(work, len(texts)) for job, work in jobs.items()})
            theirs += reference(python, [name], texts, MAX_LEN, precision)
        for job in jobs:
            ratio = median(a[job] / b[job] for a, b in zip(ours, theirs, strict=True))
            print(
                f"{job}, {precision}: {ratio:.2f}x (qiqc {median(each[job] for each in ours):.0f} rows/s, "
                f"PyTorch {median(each[job] for each in theirs):.0f})",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["outputs", "speed"])
    parser.add_argument("python")
    parser.add_argument("table")
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--rows", type=int, default=1536)
    options = parser.parse_args()
    texts = pd.read_csv(options.table, nrows=options.rows).question_text.tolist()
    if options.what == "outputs":
        compare_outputs(options.python, options.checkpoints, texts)
    else:
        compare_speed(options.python, options.checkpoints[0], texts)


if __name__ == "__main__":
    main()
