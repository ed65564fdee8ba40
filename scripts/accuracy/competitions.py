"""Enter competitions offline: score `qiqc run --data` on labelled rows that it never saw.

    python -m scripts.accuracy.competitions OUT DATA/disaster-tweets=f1 DATA/movie-reviews=accuracy:SentenceId
    python -m scripts.accuracy.competitions OUT DATA/korean-pairs=accuracy --each-text -- --model rcnn

Each competition is FOLDER=METRIC, with :COLUMN if the rows that share that column's value must be set aside together.
The test table is scored if its labels are in it or in test_labels.csv. Otherwise a fifth of the training table is.
qiqc is told only the metric, and any options after `--`. The yardstick's score is computed once, and kept in OUT.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np

from scripts.accuracy.set_aside import METRICS, Competition, read_table
from scripts.accuracy.tuned_tf_idf import tuned_tf_idf
from scripts.running import qiqc_json

BOOTSTRAP_DRAWS = 100


def run_qiqc(competition, out, options):
    """qiqc's predictions, its `--json` result, and the seconds that it took from an empty work folder."""
    shutil.rmtree(out / "artifacts", ignore_errors=True)
    arguments = ["--data", out / "data", "--metric", competition.metric, "--work", out / "artifacts"]
    started = time.monotonic()
    result = qiqc_json("run", *arguments, "--out", out / "submission.csv", *options)
    seconds = time.monotonic() - started

    submission = read_table(out, "submission.csv")
    ids = competition.id_column
    assert list(submission.columns) == list(competition.sample.columns), "the header is not the sample's"
    assert list(submission[ids]) == list(competition.held[ids]), "the ids are not the sample's"
    return competition.answers(submission), result, seconds


def standard_error(competition, targets, predicted):
    """The held rows are a sample too, which qiqc's interval does not allow for. Groups are drawn whole."""
    groups = competition.held[competition.group] if competition.group else np.arange(len(targets))
    members = list(competition.held.groupby(groups).indices.values())
    draws = np.random.default_rng(0).integers(len(members), size=(BOOTSTRAP_DRAWS, len(members)))
    samples = (np.concatenate([members[group] for group in draw]) for draw in draws)
    return np.std([competition.score(targets[rows], predicted[rows]) for rows in samples])


def yardstick(competition, out):
    cached = out / f"tf-idf-{competition.metric}-{competition.group or 'rows'}-{len(competition.kept)}.json"
    if not cached.exists():
        cached.write_text(json.dumps(tuned_tf_idf(competition)))
    return json.loads(cached.read_text())


def enter(competition, out, options, each_text):
    competition.write(out / "data")
    predicted, result, seconds = run_qiqc(competition, out, options)
    targets = competition.targets(competition.held)
    score = competition.score(targets, predicted)
    noise = standard_error(competition, targets, predicted)

    def against(other):
        return f"{'beats' if competition.gain(score) > competition.gain(other) else 'DOES NOT BEAT'} {other:.4f}"

    validation = result["threshold"]
    low, high = validation["intervals"][competition.metric.replace("-", "_")]
    verdict = "holds" if low <= score <= high else "MISSES"
    print(f"{out.name}: {competition.metric} {score:.4f}, with a standard error of {noise:.4f}")
    print(f"  {len(targets):,} rows scored; {seconds:.0f} s; columns {result['prepare']['columns']['train']}")
    print(f"  printed {validation['value']:.4f} ({low:.4f} to {high:.4f}), which {verdict} it", flush=True)
    tuned = yardstick(competition, out)
    print(f"  {against(tuned['score'])} of TF-IDF (strength {tuned['strength']}, threshold {tuned['threshold']})")
    for name in competition.text_columns if each_text else ():
        alone, _, _ = run_qiqc(competition, out, [*options, "--text-column", name])
        print(f"  {against(competition.score(targets, alone))} of {name} alone", flush=True)


def main(arguments):
    own_count = arguments.index("--") if "--" in arguments else len(arguments)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("competitions", nargs="+", metavar="FOLDER=METRIC")
    parser.add_argument("--each-text", action="store_true", help="also run on each text column alone")
    parser.add_argument("--rows", type=int, help="use only the first rows of the training table")
    chosen = parser.parse_args(arguments[:own_count])
    for argument in chosen.competitions:
        folder, _, rest = argument.rpartition("=")
        metric, _, group = rest.partition(":")
        if metric not in METRICS:
            parser.error(f"{argument}: give FOLDER=METRIC, with one of {', '.join(METRICS)}.")
        competition = Competition.read(Path(folder), metric, group or None, chosen.rows)
        enter(competition, chosen.out / Path(folder).name, arguments[own_count + 1 :], chosen.each_text)


if __name__ == "__main__":
    main(sys.argv[1:])
