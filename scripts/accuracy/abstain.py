"""How much does `--min-precision 0.95` answer on new rows, how well, and how many strange texts does it turn away?

    python -m scripts.accuracy.abstain DATA [OPTIONS...]

DATA holds banking77/ and clinc150/, each with train_10.csv and test.csv. clinc150 also has out_of_scope.csv, whose
texts belong to none of its classes. OPTIONS go to `qiqc run`; without any, the model is the default.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd

from scripts.running import qiqc_json

PRECISION = 0.95
TABLES = ("banking77", "clinc150")


def predictions(model, table, scratch):
    """The prediction for each row of `table`. It is empty where the model abstains."""
    out = scratch / "predicted.csv"
    qiqc_json("predict", model, table, "--out", out)
    return pd.read_csv(out, keep_default_na=False, dtype=str).prediction


def measure(folder, out_of_scope, scratch, options):
    work = "--work", scratch / "work"
    model = scratch / "model"
    qiqc_json("run", "--train", folder / "train_10.csv", "--min-precision", PRECISION, *work, *options)
    qiqc_json("export", "--out", model, *work)

    labels = pd.read_csv(folder / "test.csv", keep_default_na=False, dtype=str).label
    predicted = predictions(model, folder / "test.csv", scratch)
    answered = predicted != ""
    accuracy = (predicted == labels)[answered].mean()
    turned_away = (predictions(model, out_of_scope, scratch) == "").mean()
    print(
        f"{folder.name}: answers {answered.mean():.1%} of the test rows with accuracy {accuracy:.3f}, "
        f"and turns away {turned_away:.1%} of {out_of_scope.name}",
        flush=True,
    )


def main(data, options):
    for name in TABLES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(data / name, data / "clinc150" / "out_of_scope.csv", Path(scratch), options)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
