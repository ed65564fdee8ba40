"""The jobs that bench.py times as processes of their own. Each prints one JSON object."""

import json
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from scripts.running import seconds

STARTED = time.monotonic()
SAMPLE_ROWS = {"padded-rcnn": 3072, "padded-dcnn": 2048, "bucketed-rcnn": 30_720}


def prepare(folder):
    import pandas as pd

    from scripts import baselines

    tables = [pd.read_csv(folder / name) for name in ("train.csv", "test.csv")]
    return {"rows": len(baselines.legacy_tokens(pd.concat(tables).question_text.tolist(), 100)[0])}


def embed(path):
    from scripts.stock_vectors import parse_every_line

    return {"words": len(parse_every_line(path))}


def stock_network(name, folder, table_name="train.csv"):
    """Functions that train on and score a sample, and the sample's rows."""
    import numpy as np
    import pandas as pd

    from scripts import baselines

    rows, bucketed = SAMPLE_ROWS[name], name == "bucketed-rcnn"
    table = pd.read_csv(folder / table_name, nrows=400_000 if bucketed else rows)
    texts = table.question_text.tolist()
    labels = np.asarray(table.get("target", np.zeros(len(table))), np.float32)
    ids = (
        baselines.cased_tokens(texts)[0]
        if bucketed
        else baselines.legacy_tokens(texts, 100 if name == "padded-rcnn" else 50)[0]
    )
    model = getattr(baselines, name.replace("-", "_"))(
        np.random.default_rng(0).normal(0, 0.38, (max(50_000, ids.max() + 1), 300))
    )
    if bucketed:  # drawn from many more rows, so that the batches are as full as at the competition's size
        batches = baselines.equal_length_batches(ids, labels, np.random.default_rng(0))[: rows // baselines.BATCH]
        data = baselines.dataset_of(batches)
        return (
            lambda: model.fit(data, verbose=0, shuffle=False),
            lambda: model.predict(data, verbose=0),
            sum(len(y) for _, y in batches),
        )
    x = baselines.with_shifts(ids) if name == "padded-rcnn" else ids
    return (
        lambda: model.fit(x, labels, baselines.BATCH, verbose=0),
        lambda: model.predict(x, baselines.BATCH, verbose=0),
        rows,
    )


def sample(name, folder):
    """Steady rows per second, and the seconds of importing and tracing. Tokenising is not counted."""
    from scripts import baselines  # noqa: F401

    importing = time.monotonic() - STARTED
    train, score, rows = stock_network(name, folder)
    first, again = ([seconds(train), seconds(score)] for _ in range(2))
    return {"start": importing + sum(first) - sum(again), "train": rows / again[0], "score": rows / again[1]}


def bucketed_scoring(folder):
    """The same steady rate as `sample` gives for scoring, without the wait for training."""
    _, score, rows = stock_network("bucketed-rcnn", folder, table_name="test.csv")
    score()
    return {"score": rows / seconds(score)}


def one_text(folder):
    import qiqc

    model, lines = qiqc.load(folder), (folder.parent / "train.csv").read_text().splitlines()[1:500]
    times = sorted(seconds(lambda line=line: model.predict([line.split(",")[1]])) for line in lines)
    return {"ms": 1000 * times[len(times) // 2]}


def read_any(path):
    import pandas as pd

    readers = {".xlsx": pd.read_excel, ".parquet": pd.read_parquet, ".jsonl": partial(pd.read_json, lines=True)}
    return readers[path.suffix](path)


def tf_idf(path):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    table = read_any(path)
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC(tol=0.05)).fit(table.text, table.label)
    return {"rows": len(model.predict(table.text))}


def python_api(path):
    """With the model that was exported beside the table, and fitting on at most 5,000 of its rows."""
    import qiqc

    table, model = read_any(path), qiqc.load(path.with_name("model"))
    texts = table.text.tolist()
    times = {
        "first text, s": seconds(lambda: model.predict(texts[:1])),
        "one text, ms": 1000 * median(seconds(partial(model.predict, [text])) for text in texts[:200]),
        "all, s": seconds(lambda: model.predict_proba(texts)),
        "fit, s": seconds(lambda: qiqc.TextClassifier(epochs=1).fit(texts[:5000], table.label[:5000])),
    }
    return {name: round(value, 1) for name, value in times.items()}


def fasttext(folder):
    try:
        import fasttext
    except ImportError:
        return {"score": None}
    import pandas as pd

    table = pd.read_csv(folder / "train.csv")
    (folder / "fasttext.txt").write_text(
        "".join("__label__" + table.target.astype(str) + " " + table.question_text + "\n")
    )
    model = fasttext.train_supervised(str(folder / "fasttext.txt"), wordNgrams=2, verbose=0)

    def file_to_file():
        test = pd.read_csv(folder / "test.csv")
        labels, probabilities = model.predict(test.question_text.tolist())
        scored = test[["qid"]].assign(prediction=[x[0] for x in labels], probability=[x[0] for x in probabilities])
        scored.to_csv(folder / "out.csv", index=False)

    return {"score": 1_000_000 / seconds(file_to_file)}


if __name__ == "__main__":
    job, path = sys.argv[1], Path(sys.argv[2])
    jobs = {"prepare": prepare, "embed": embed, "one-text": one_text, "fasttext": fasttext}
    jobs |= {"tf-idf": tf_idf, "python-api": python_api, "bucketed-scoring": bucketed_scoring}
    print(json.dumps(jobs[job](path) if job in jobs else sample(job, path)))
