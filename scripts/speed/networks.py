"""Steady rows per second of every network, taking turns in one process. bench.py calls this."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
from bench_stock import SAMPLE_ROWS, stock_network
from running import seconds

from qiqc.commands.request import Request
from qiqc.core.cache import Cache
from qiqc.models.nn import fit
from qiqc.models.nn.network import initial_arrays
from qiqc.models.nn.score import network_logits
from qiqc.models.plan import plan_for
from qiqc.pipeline.members import Members
from qiqc.pipeline.pipeline import Pipeline
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.embed import load_embedded

# A preset, its precision, the rows to train on and to score, and its baselines.
OURS = [
    ("rcnn", "bfloat16", 40_000, 250_000, ["padded-rcnn", "bucketed-rcnn"]),
    ("rcnn", "float32", 40_000, 250_000, ["padded-rcnn", "bucketed-rcnn"]),
    ("dcnn", "bfloat16", 20_000, 60_000, ["padded-dcnn"]),
    ("dcnn", "float32", 20_000, 60_000, ["padded-dcnn"]),
    ("dcnn-classic", "bfloat16", 4096, 12_000, ["padded-dcnn"]),
    ("dcnn-classic", "float32", 4096, 12_000, ["padded-dcnn"]),
]


def our_network(pipeline, preset, precision, train_rows, score_rows):
    """With the batch size and dropout that the preset gets at full size."""
    settings = Request(config=preset, flags={"train.precision": precision}).settings()
    model, dataset = settings.train.models[0], Dataset(pipeline.prepared.path)
    architecture = Members(pipeline.cache, settings, pipeline.prepared, {model: pipeline.embedded}).architecture(model)
    corpus, vectors = load_embedded(dataset, pipeline.embedded.path)
    plan = plan_for(architecture, settings.train, len(dataset.rows("train")), pretrained=True)
    targets, scored = np.eye(2, dtype=np.float32)[dataset.labels], corpus.take(dataset.rows("test")[:score_rows])
    lesson = fit.Lesson(corpus, vectors, np.arange(train_rows), targets, scored, None, {})
    training, arrays, pool = (
        fit.Fit(architecture, plan, lesson, 0, preset),
        initial_arrays(architecture, 0),
        ThreadPoolExecutor(fit.SHARDS),
    )
    training.trainer.start_from({f"weights/{name}": array for name, array in arrays.items()})
    return [
        (lambda: training.train_epoch(1, fit.Clock(None, 0), pool), train_rows),
        (lambda: network_logits(architecture, arrays, vectors, scored), score_rows),
    ]


def main(folder, work, rounds):
    request = Request(paths={"data": str(folder)})
    pipeline = Pipeline(Cache(work), request.inputs(), request.settings())
    systems = {
        (preset, precision): our_network(pipeline, preset, precision, *rows) for preset, precision, *rows, _ in OURS
    }
    for name in SAMPLE_ROWS:
        train, score, rows = stock_network(name, folder)
        systems[name] = [(train, rows), (score, rows)]
    # The first round only warms up.
    rates = [
        {name: [rows / seconds(job) for job, rows in jobs] for name, jobs in systems.items()} for _ in range(rounds + 1)
    ][1:]

    def medians(value):
        return [median(value(each, job) for each in rates) for job in (0, 1)]

    for name in systems:
        print(
            "{}: {:,.0f} rows/s training, {:,.0f} scoring".format(
                name, *medians(lambda each, job, name=name: each[name][job])
            )
        )
    for *ours, _, _, baselines in OURS:
        for other in baselines:
            ratios = medians(lambda each, job, a=tuple(ours), b=other: each[a][job] / each[b][job])
            print("{} in {} against {}: {:.2f}x training, {:.2f}x scoring".format(*ours, other, *ratios))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
