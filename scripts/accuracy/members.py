"""What each model adds to a blend: the out-of-fold AP with it and without it, seed by seed.

    python -m scripts.accuracy.members SPLIT [--recipe="--config competition"] [--seeds 3]

SPLIT is a folder from split.py. The rows that it set aside play no part here.
"""

import argparse
import shlex
from pathlib import Path

from qiqc.core.cache import Cache
from qiqc.pipeline.runs import named_run, trained_member
from qiqc.stages.blend import validation_of
from scripts.running import qiqc_json, spread


def blend_ap(dataset, members):
    task = dataset.task
    validation = validation_of(dataset, members)
    targets = dataset.targets[validation.rows]
    blend = task.fit_blend(validation.logits, targets, None)
    return task.ranking_score(targets, task.link(blend.logits(validation.logits)))


def main(split, recipe, seeds):
    work = split / "artifacts"
    tables = "--data", split, "--extra-train", split / "extra_train.csv"
    result = qiqc_json("train", *tables, "--work", work, "--seeds", seeds, *shlex.split(recipe))
    run = named_run(Cache(work), result["train"]["run"])
    members = {
        (each.summary.model, each.summary.fold, each.summary.seed): each
        for each in map(trained_member, run.member_entries)
    }

    def ap_by_seed(models):
        places = [(model, fold) for model in models for fold in run.summary.folds]
        for seed in range(seeds):
            # A model that draws no random numbers has only seed 0.
            yield blend_ap(run.dataset, [members.get((*place, seed)) or members[*place, 0] for place in places])

    whole = list(ap_by_seed(run.summary.models))
    print(f"the blend: {spread(whole)}")
    for model in run.summary.models:
        without = ap_by_seed([other for other in run.summary.models if other != model])
        gains = [with_it - without_it for with_it, without_it in zip(whole, without, strict=True)]
        print(f"{model}: alone {spread(ap_by_seed([model]))}, adds {spread(gains)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("--recipe", default="--config competition")
    parser.add_argument("--seeds", type=int, default=3)
    main(**vars(parser.parse_args()))
