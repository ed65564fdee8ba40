"""Results as a few lines for a person. `--json` prints the same results as they are."""

import re
import time
from collections.abc import Iterator, Sequence
from typing import Any

import typer

Result = dict[str, Any]
Lines = Iterator[str]
INDENT = " " * 11
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
LISTED_CLASSES = 12


def harmless(text: str) -> str:
    """The user's text cannot move the cursor or recolour the terminal."""
    return CONTROL.sub(" ", text)


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def plural(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some(items: list[str]) -> str:
    return ", ".join(items if len(items) <= LISTED_CLASSES else [*items[:LISTED_CLASSES], "..."])


def table(rows: Sequence[Sequence[Any]]) -> Lines:
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else harmless(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def stages(result: Result) -> Lines:
    views = {"prepare": _prepare, "embed": _embed, "train": _train, "threshold": _threshold, "submit": _submit}
    for name in filter(result.__contains__, views):
        first, *rest = map(harmless, views[name](result[name]))
        yield name.ljust(len(INDENT)) + first + (" (cached)" if result[name]["cached"] else "")
        yield from (INDENT + line for line in rest)
    if "threshold" in result and "prepare" in result and "test" not in result["prepare"]["rows"]:
        yield "There is no test table, so no submission. Next: `qiqc export --out model`, or `qiqc report`."
    if result.get("synthetic"):
        yield "This was synthetic demo data."


def _prepare(r: Result) -> Lines:
    rows = ", ".join(f"{count:,} {name.replace('_', '-')}" for name, count in r["rows"].items())
    split = "the --valid table" if "valid" in r["rows"] else f"{r['folds']} folds" if r["folds"] > 1 else "a holdout"
    yield f"{rows} rows; {r['words']:,} distinct words; validating on {split}"
    counted = [f"{name} ({count:,})" for name, count in zip(r["classes"], r["class_rows"], strict=True)]
    if len(counted) == 2:
        yield f"labels: negative = {counted[0]}, positive = {counted[1]}"
    else:
        yield f"{len(counted)} classes: {some(counted)}"
    columns = ", ".join(f"{role} = {name}" for role, name in r["columns"]["train"].items())
    yield f"columns: {columns}; {plural(r['cut'], 'text')} cut at {r['max_len']} tokens, {r['empty']:,} empty"


def _embed(r: Result) -> Lines:
    if not r["sources"]:
        yield f"no pretrained vectors: {r['dim']} dimensions are learned from scratch"
        yield "for English, `--vectors hf:sentence-transformers/all-MiniLM-L6-v2` (a 90 MB download) scores higher"
        return
    coverage = f"{r['word_coverage']:.1%} of words, {r['token_coverage']:.1%} of tokens"
    yield f"{' + '.join(r['sources'])}, {r['dim']} dimensions: {coverage}"
    if r["missing"]:
        yield f"commonest missing: {', '.join(word for word, _ in r['missing'][:8])}"
    if r["skipped_lines"]:
        yield f"{plural(r['skipped_lines'], 'line')} skipped as invalid UTF-8"


def _ensemble(r: Result) -> str:
    return f"{' + '.join(r['models'])}, {plural(r['members'], 'member')}"


def _train(r: Result) -> Lines:
    yield f"run {r['run']}: {_ensemble(r)}, {r['train_seconds']:.0f} s of training"
    for model, ap in r["model_ap"].items():
        line = f"{model}: validation AP {ap:.4f}, {r['rows_per_second'][model]:,.0f} rows/s"
        share = r["weights"][model] / sum(r["weights"].values())
        yield f"{line}, {share:.0%} of the blend" if len(r["models"]) > 1 else line
    if r["cut_short"]:
        yield f"the time budget cut {plural(r['cut_short'], 'member')} short"


def _threshold(r: Result) -> Lines:
    def with_interval(name: str) -> str:
        low, high = r["intervals"][name]
        return f"{r[name]:.4f} (95% interval {low:.3f} to {high:.3f})"

    if r["threshold"] is not None:
        scores = f"precision {r['precision']:.4f}, recall {r['recall']:.4f}, F1 {with_interval('f1')}"
        yield f"{r['threshold']:.4f} for {r['objective']}: {scores}"
        yield f"AP {r['ap']:.4f}, accuracy {r['accuracy']:.4f}, macro F1 {r['macro_f1']:.4f}"
    else:
        rule = "favouring rare classes" if r["factors"] else "the likeliest class"
        yield f"{rule}: accuracy {r['accuracy']:.4f}, macro F1 {with_interval('macro_f1')}, mean AP {r['ap']:.4f}"
        each = [[row[name] for name in ("name", "rows", "precision", "recall", "f1")] for row in r["classes"]]
        yield from table([["class", "rows", "precision", "recall", "F1"], *each])
    yield f"on the {r['rows']:,} validation rows, which also chose the epoch, the blend and the threshold"


def _submit(r: Result) -> Lines:
    counts = some([f"{count:,} as {name}" for name, count in r["predicted"].items()])
    yield f"{' and '.join(r['files'].values())}: {r['rows']:,} rows, {counts}"


def export(r: Result) -> Lines:
    yield f"{r['out']}: run {r['run']}, {_ensemble(r)}, {size(r['bytes'])}"


def predict(r: Result) -> Lines:
    yield f"{r['out']}: {plural(r['rows'], 'row')}"


def explanation(r: Result) -> Lines:
    strongest = max([abs(word["contribution"]) for word in r["words"]] + [0.5])

    def coloured(word: Result) -> str:
        strength = word["contribution"] / strongest
        colour = None if abs(strength) < 0.15 else "red" if strength > 0 else "blue"
        return typer.style(harmless(word["word"]), fg=colour, bold=abs(strength) > 0.5)

    yield harmless(f"prediction {r['prediction']}; probability of {r['label']}: {r['probability']:.4f}")
    yield " ".join(map(coloured, r["words"]))
    yield from (f"{word['contribution']:+7.2f}  {coloured(word)}" for word in r["words"])
    yield harmless(f"Each figure is the fall in the log-odds of {r['label']} when that word is deleted.")


def report(r: Result) -> Lines:
    if "out" in r:
        yield f"{r['out']}: the report on run {r['run']}"
    if found := r.get("suspects"):
        among = f"{plural(found['rows'], 'suspect')} among {found['checked']:,} validation rows"
        yield f"{found['out']}: {among}, the likeliest first"
        if found["checked"] < found["labelled"]:
            yield "Train with --folds 5 to have every row checked."


def comparison(r: Result) -> Lines:
    def against(run: Result) -> str:
        if not run["comparable"]:
            return "not comparable: other validation rows"
        if run["best"]:
            return "best"
        low, high = run["ap_interval"]
        return f"{run['ap_difference']:+.4f} ({low:+.4f} to {high:+.4f}) {'worse' if high < 0 else 'within noise'}"

    def row(run: Result) -> list[str]:
        differs = " ".join(f"{key}={value}" for key, value in run["differs"].items())
        return [run["run"], f"{run['ap']:.4f}", f"{run['f1']:.4f}", f"{run['seconds']:.0f} s", against(run), differs]

    header = ["run", "AP", "F1", "training", "AP against the best (95%, paired)", "settings that differ"]
    return table([header, *map(row, r["runs"])])


def kernel(r: Result) -> Lines:
    yield f"{r['script']} ({r['bytes']:,} bytes) and {r['metadata']}: kernel {r['id']}"
    yield f"Next: kaggle kernels push -p {r['out']}"


def status(r: Result) -> Lines:
    def row(a: Result) -> list[str]:
        built = time.strftime("%Y-%m-%d %H:%M", time.localtime(a["created"]))
        return [a["title"], f"{a['stage']}/{a['key']}", size(a["bytes"]), f"{a['seconds']:.1f} s", built]

    if not r["artifacts"] and not r["unfinished"]:
        yield f"{r['work']} holds no artifacts."
        return
    yield f"{r['work']}: {size(sum(a['bytes'] for a in r['artifacts']))}"
    yield from table([["artifact", "folder", "size", "took", "built"], *map(row, r["artifacts"])])
    yield from (f"unfinished: {path}" for path in r["unfinished"])
    if r["options"]:
        yield f"The next stage continues with {r['options']}"


def clean(r: Result) -> Lines:
    kept = f", kept {', '.join(r['kept'])}" if r["kept"] else ""
    yield f"{r['work']}: freed {size(r['bytes'])}{kept}"


def doctor(r: Result) -> Lines:
    m = r["machine"]
    extras = (f"{name} {'installed' if there else 'not installed'}" for name, there in r["extras"].items())
    facts = {
        "versions": ", ".join(f"{name} {version}" for name, version in r["versions"].items()),
        "machine": f"{plural(m['cores'], 'core')}, {size(m['memory'])} of memory, {size(m['free_disk'])} of free disk",
        "GPUs": f"{', '.join(m['gpus'])}; cuDNN {m['cudnn']}" if m["gpus"] else "none, so no cuDNN",
        "training": f"{plural(m['jobs'], 'member')} at a time, large products in {m['precision']}",
        "bfloat16": "in this processor" if m["bfloat16"] else "not in this processor",
        "extras": ", ".join(extras),
        **r["tables"],
        "vectors": ", ".join(r["vectors"]) or "none, so they are learned from scratch",
    }
    yield from table(list(facts.items()))
    yield from (f"Note: {note}" for note in r["notes"])
    yield from (f"Problem: {problem}" for problem in r["problems"])
    if not r["problems"]:
        yield "Nothing is wrong."
