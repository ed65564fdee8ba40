"""Steady rows per second of every network, taking turns in one process. bench.py calls this."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

from qiqc.commands.request import Request
from qiqc.core.cache import Cache
from qiqc.models.kinds import kind_of
from qiqc.models.nn.dcnn import Dcnn
from qiqc.models.nn.fit import Training
from qiqc.models.nn.rcnn import Rcnn
from qiqc.models.nn.score import network_logits
from qiqc.models.training import TrainingJob
from qiqc.pipeline.members import Members
from qiqc.pipeline.pipeline import Pipeline
from qiqc.stages.artifacts.embedded import open_embedding
from qiqc.stages.artifacts.member import MemberId
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.train import training_data
from scripts.running import seconds
from scripts.speed.stock import SAMPLE_ROWS, stock_network

BODIES = {"rcnn": Rcnn, "dcnn": Dcnn}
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
    (model,) = settings.train.models
    prepared = pipeline.prepare()
    embedded = pipeline.embed()
    dataset = Dataset(prepared.path)
    members = Members(pipeline.cache, settings, prepared, dataset, {model: embedded}, {})
    design = members.design(MemberId(model=model, fold=0, seed=0))
    data = training_data(dataset, open_embedding(kind_of(model).reads, dataset, embedded.path), fold=0)
    data = replace(data, rows=data.rows[:train_rows])
    scored = data.texts.take(dataset.rows("test")[:score_rows])

    train_rows = len(data.rows)  # A small folder has fewer than were asked for.
    score_rows = len(scored.corpus)

    training = Training(BODIES[model], design.architecture, design.plan, data, TrainingJob(preset, 0, Path()))
    arrays = training.initial_weights()
    training.trainer.start_from(arrays)
    pool = ThreadPoolExecutor(training.trainer.shards)
    return [
        (lambda: training.train_epoch(1, pool), train_rows),
        (lambda: network_logits(BODIES[model], design.architecture, arrays, scored.vectors, scored.corpus), score_rows),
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
