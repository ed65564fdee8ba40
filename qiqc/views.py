"""Results as a few lines for a person. `--json` prints the same results as they are."""

import re
import time
from collections.abc import Sequence
from typing import Any

import typer

Result = dict[str, Any]
INDENT = " " * 11
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    """The user's text cannot move the cursor or recolour the terminal."""
    return CONTROL.sub(" ", text)


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def table(rows: Sequence[Sequence[Any]]) -> list[str]:
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else harmless(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def stages(result: Result) -> str:
    lines = []
    for name, view in (
        ("prepare", _prepare),
        ("embed", _embed),
        ("train", _train),
        ("threshold", _threshold),
        ("submit", _submit),
    ):
        if name in result:
            first, *rest = map(harmless, view(result[name]))
            lines += [
                name.ljust(len(INDENT)) + first + " (cached)" * result[name]["cached"],
                *(INDENT + line for line in rest),
            ]
    if "threshold" in result and "test" not in result.get("prepare", {"rows": ["test"]})["rows"]:
        lines.append("There is no test table, so no submission. Next: `qiqc export --out model`, or `qiqc report`.")
    return "\n".join(lines + ["This was synthetic demo data."] * result.get("synthetic", False))


def _prepare(r: Result) -> list[str]:
    rows = ", ".join(f"{count:,} {name.replace('_', '-')}" for name, count in r["rows"].items())
    split = "the --valid table" if "valid" in r["rows"] else f"{r['folds']} folds" if r["folds"] > 1 else "a holdout"
    counted = [f"{name} ({count:,})" for name, count in zip(r["classes"], r["class_rows"], strict=True)]
    if len(counted) == 2:
        labels = f"labels: negative = {counted[0]}, positive = {counted[1]}"
    else:
        labels = f"{len(counted)} classes: {', '.join(counted[:12])}{', ...' * (len(counted) > 12)}"
    columns = ", ".join(f"{role} = {name}" for role, name in r["columns"]["train"].items())
    texts = f"{plural(r['cut'], 'text')} cut at {r['max_len']} tokens, {r['empty']:,} empty"
    return [
        f"{rows} rows; {r['words']:,} distinct words; validating on {split}",
        labels,
        f"columns: {columns}; {texts}",
    ]


def _embed(r: Result) -> list[str]:
    if not r["sources"]:
        return [
            f"no pretrained vectors: {r['dim']} dimensions are learned from scratch",
            "for English, `--vectors hf:sentence-transformers/all-MiniLM-L6-v2` (a 90 MB download) scores higher",
        ]
    lines = [
        f"{' + '.join(r['sources'])}, {r['dim']} dimensions: {r['word_coverage']:.1%} of words, "
        f"{r['token_coverage']:.1%} of tokens"
    ]
    lines += [f"commonest missing: {', '.join(word for word, _ in r['missing'][:8])}"] * bool(r["missing"])
    return lines + [f"{plural(r['skipped_lines'], 'line')} skipped as invalid UTF-8"] * bool(r["skipped_lines"])


def _train(r: Result) -> list[str]:
    lines = [
        f"run {r['run']}: {' + '.join(r['models'])}, {plural(r['members'], 'member')}, "
        f"{r['train_seconds']:.0f} s of training"
    ]
    for model, ap in r["model_ap"].items():
        share = f", {r['weights'][model] / sum(r['weights'].values()):.0%} of the blend" * (len(r["models"]) > 1)
        lines.append(f"{model}: validation AP {ap:.4f}, {r['rows_per_second'][model]:,.0f} rows/s{share}")
    return lines + [f"the time budget cut {plural(r['cut_short'], 'member')} short"] * bool(r["cut_short"])


def _threshold(r: Result) -> list[str]:
    def with_interval(name: str) -> str:
        low, high = r["intervals"][name]
        return f"{r[name]:.4f} (95% interval {low:.3f} to {high:.3f})"

    basis = f"on the {r['rows']:,} validation rows, which also chose the epoch, the blend and the threshold"
    if r["threshold"] is not None:
        return [
            f"{r['threshold']:.4f} for {r['objective']}: precision {r['precision']:.4f}, recall {r['recall']:.4f}, "
            f"F1 {with_interval('f1')}",
            f"AP {r['ap']:.4f}, accuracy {r['accuracy']:.4f}, macro F1 {r['macro_f1']:.4f}",
            basis,
        ]
    each = [[row[name] for name in ("name", "rows", "precision", "recall", "f1")] for row in r["classes"]]
    rule = "favouring rare classes" if r["factors"] else "the likeliest class"
    headline = f"{rule}: accuracy {r['accuracy']:.4f}, macro F1 {with_interval('macro_f1')}, mean AP {r['ap']:.4f}"
    return [headline, *table([["class", "rows", "precision", "recall", "F1"], *each]), basis]


def _submit(r: Result) -> list[str]:
    counts = ", ".join(f"{count:,} as {name}" for name, count in list(r["predicted"].items())[:12])
    return [f"{' and '.join(r['files'].values())}: {r['rows']:,} rows, {counts}"]


def export(r: Result) -> str:
    return (
        f"{r['out']}: run {r['run']}, {' + '.join(r['models'])}, {plural(r['members'], 'member')}, {size(r['bytes'])}"
    )


def predict(r: Result) -> str:
    return f"{r['out']}: {plural(r['rows'], 'row')}"


def explanation(r: Result) -> str:
    strongest = max([abs(word["contribution"]) for word in r["words"]] + [0.5])

    def coloured(word: Result) -> str:
        strength = word["contribution"] / strongest
        colour = None if abs(strength) < 0.15 else "red" if strength > 0 else "blue"
        return typer.style(harmless(word["word"]), fg=colour, bold=abs(strength) > 0.5)

    lines = [
        harmless(f"prediction {r['prediction']}; probability of {r['label']}: {r['probability']:.4f}"),
        " ".join(map(coloured, r["words"])),
    ]
    lines += [f"{word['contribution']:+7.2f}  {coloured(word)}" for word in r["words"]]
    return "\n".join(
        [*lines, harmless(f"Each figure is the fall in the log-odds of {r['label']} when that word is deleted.")]
    )


def report(r: Result) -> str:
    lines = [f"{r['out']}: the report on run {r['run']}"] if "out" in r else []
    if found := r.get("suspects"):
        lines.append(
            f"{found['out']}: {found['rows']:,} suspects among {found['checked']:,} validation rows, "
            "the likeliest first"
        )
        lines += ["Train with --folds 5 to have every row checked."] * (found["checked"] < found["labelled"])
    return "\n".join(lines)


def comparison(r: Result) -> str:
    def against(run: Result) -> str:
        if not run["comparable"]:
            return "not comparable: other validation rows"
        if run["best"]:
            return "best"
        low, high = run["ap_interval"]
        return f"{run['ap_difference']:+.4f} ({low:+.4f} to {high:+.4f}) {'worse' if high < 0 else 'within noise'}"

    rows = [
        [
            run["run"],
            f"{run['ap']:.4f}",
            f"{run['f1']:.4f}",
            f"{run['seconds']:.0f} s",
            against(run),
            " ".join(f"{k}={v}" for k, v in run["differs"].items()),
        ]
        for run in r["runs"]
    ]
    return "\n".join(
        table([["run", "AP", "F1", "training", "AP against the best (95%, paired)", "settings that differ"], *rows])
    )


def kernel(r: Result) -> str:
    written = f"{r['script']} ({r['bytes']:,} bytes) and {r['metadata']}: kernel {r['id']}"
    return f"{written}\nNext: kaggle kernels push -p {r['out']}"


def status(r: Result) -> str:
    if not r["artifacts"] and not r["unfinished"]:
        return f"{r['work']} holds no artifacts."
    rows = [
        [
            a["title"],
            f"{a['stage']}/{a['key']}",
            size(a["bytes"]),
            f"{a['seconds']:.1f} s",
            time.strftime("%Y-%m-%d %H:%M", time.localtime(a["created"])),
        ]
        for a in r["artifacts"]
    ]
    lines = [
        f"{r['work']}: {size(sum(a['bytes'] for a in r['artifacts']))}",
        *table([["artifact", "folder", "size", "took", "built"], *rows]),
    ]
    lines += [f"unfinished: {path}" for path in r["unfinished"]]
    return "\n".join(lines + [f"The next stage continues with {r['options']}"] * bool(r["options"]))


def clean(r: Result) -> str:
    return f"{r['work']}: freed {size(r['bytes'])}" + f", kept {', '.join(r['kept'])}" * bool(r["kept"])


def doctor(r: Result) -> str:
    m = r["machine"]
    gpus = f"{', '.join(m['gpus'])}; cuDNN {m['cudnn']}" if m["gpus"] else "none, so no cuDNN"
    rows = [
        ["versions", ", ".join(f"{name} {version}" for name, version in r["versions"].items())],
        [
            "machine",
            f"{plural(m['cores'], 'core')}, {size(m['memory'])} of memory, {size(m['free_disk'])} of free disk",
        ],
        ["GPUs", gpus],
        ["training", f"{plural(m['jobs'], 'member')} at a time, large products in {m['precision']}"],
        ["bfloat16", "in this processor" if m["bfloat16"] else "not in this processor"],
        [
            "extras",
            ", ".join(f"{name} {'installed' if there else 'not installed'}" for name, there in r["extras"].items()),
        ],
        *([name, path] for name, path in r["tables"].items()),
        ["vectors", ", ".join(r["vectors"]) or "none, so they are learned from scratch"],
    ]
    findings = [f"Note: {note}" for note in r["notes"]] + [f"Problem: {problem}" for problem in r["problems"]]
    return "\n".join(table(rows) + findings + ["Nothing is wrong."] * (not r["problems"]))
