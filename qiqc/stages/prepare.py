"""Tables -> tokens, vocabulary, labels and folds."""

import hashlib
import json
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qiqc.core.settings import DataSettings, Settings
from qiqc.core.errors import QiqcError
from qiqc.data.folds import NO_FOLD, assign_folds, fold_count, given_split
from qiqc.data.inputs import TABLES
from qiqc.data.tables.columns import Wanted
from qiqc.data.tables.read import read_table
from qiqc.data.tables.rows import Block
from qiqc.data.text import RESERVED, UNKNOWN, encode, offsets_of
from qiqc.stages.artifacts.prepared import save_corpus
from qiqc.tasks.labels import NO_LABEL, Classes, find_classes

LABELLED = ("train", "valid", "extra_train")


def prepare(paths: dict[str, Path], settings: Settings, out: Path) -> dict[str, Any]:
    if "valid" in paths and (settings.split.folds or 1) > 1:
        raise QiqcError(
            f"--valid and --folds {settings.split.folds} both choose the validation rows. Drop --valid, "
            "or use --folds 1."
        )
    blocks = _read(paths, settings.data)
    tables = {name: block.table for name, block in blocks.items()}
    classes, labels = _labels(tables, paths, settings.data.positive_label)
    edges = offsets_of(np.array([len(table) for table in tables.values()])).tolist()
    spans = {name: edges[i : i + 2] for i, name in enumerate(tables)}
    rows = pa.concat_tables(_with_ids(table).select(["id", "text", "line"]) for table in tables.values())

    with ThreadPoolExecutor(1) as pool:  # Arrow works outside Python's lock
        grouping = pool.submit(_groups, rows["text"])
        if "test" in tables:
            np.save(out / "submission_order.npy", _submission_order(blocks["test"], paths, settings.data))
        corpus = encode(rows["text"], settings.text)
        groups = grouping.result()

    train = slice(*spans["train"])
    empty = corpus.tokens[corpus.offsets[:-1]] == UNKNOWN
    if empty[train].all():
        raise QiqcError(f"{paths['train']}: column {blocks['train'].names['text']!r} is empty. Check --text-column.")
    if "valid" in spans:
        count, folds = 1, given_split(groups, labels, slice(*spans["valid"]), len(classes.names), paths["valid"])
    else:
        count = fold_count(settings.split, int((labels != NO_LABEL).sum()))
        where = partial(_where, paths["train"], tables["train"])
        assigned = assign_folds(groups[train], labels[train], classes.names, count, settings.split, where)
        # The groups after the training table's are of other tables.
        folds = np.append(assigned, np.int8(NO_FOLD))[groups.clip(max=len(assigned))]

    about = {
        "classes": classes.names,
        "digits": classes.digits,
        "spans": spans,
        "folds": count,
        "max_len": settings.text.max_len or _max_len(corpus.lengths[train]),
        "columns": {name: block.names for name, block in blocks.items()},
        "validation_digest": _validation_digest(rows["text"], labels, folds, spans),
        "has_sample": "sample_submission" in paths,
    }
    save_corpus(corpus, out)
    np.save(out / "labels.npy", labels)
    np.save(out / "folds.npy", folds)
    (out / "dataset.json").write_text(json.dumps(about))
    with pa.OSFile(str(out / "rows.arrow"), "wb") as file, pa.ipc.new_file(file, rows.schema) as writer:
        writer.write_table(rows)
    return about | {
        "rows": {name: len(table) for name, table in tables.items()},
        "class_rows": np.bincount(labels[train], minlength=len(classes.names)).tolist(),
        "words": len(corpus.words) - len(RESERVED),
        "cut": int((corpus.lengths > about["max_len"]).sum()),
        "empty": int(empty.sum()),
    }


def wanted_columns(table: str, paths: dict[str, Path], settings: DataSettings) -> Wanted:
    # Ids matter in the test table or, without one, in the training table. Elsewhere they may be absent.
    id_column = settings.id_column if table == ("test" if "test" in paths else "train") else None
    named = {"text": settings.text_column, "label": settings.label_column, "id": id_column}
    return Wanted(("text", "label") if table in LABELLED else ("text",), ("id",), named, {"id": settings.id_column})


def _read(paths: dict[str, Path], settings: DataSettings) -> dict[str, Block]:
    blocks: dict[str, Block] = {}
    for name in filter(paths.__contains__, TABLES):
        wanted = wanted_columns(name, paths, settings)
        if blocks:  # the training table's names are the likeliest
            names = blocks["train"].names
            wanted = replace(wanted, hinted=names | {"id": settings.id_column or names.get("id")})
        blocks[name] = read_table(paths[name], wanted, settings.encoding)
    return blocks


def _labels(tables: dict[str, pa.Table], paths: dict[str, Path], positive: str | None) -> tuple[Classes, np.ndarray]:
    typed = pa.chunked_array([chunk for name in LABELLED if name in tables for chunk in tables[name]["label"].chunks])
    distinct, counts = pc.value_counts(typed).flatten()
    classes = find_classes(dict(zip(distinct.to_pylist(), counts.to_pylist(), strict=True)), positive)
    numbers = np.array([classes.numbers[label] for label in distinct.to_pylist()], np.int16)

    labels = {}
    for name, table in tables.items():
        if name not in LABELLED:
            labels[name] = np.full(len(table), NO_LABEL, np.int16)
            continue
        labels[name] = numbers[pc.index_in(table["label"], distinct).to_numpy()]
        if (missing := labels[name] == NO_LABEL).any():
            raise QiqcError(f"{_where(paths[name], table, missing)}: no label. Label or remove the row(s).")
        if (strange := ~np.isin(labels[name], labels["train"])).any():
            label = classes.names[labels[name][strange][0]]
            raise QiqcError(
                f"{_where(paths[name], table, strange)}: label {label!r} is not in {paths['train']}. "
                "Use the same labels in both."
            )
    if len(classes.names) < 2:
        raise QiqcError(
            f"{paths['train']} has one class only, {classes.names[0]!r}. Add rows of another, or check --label-column."
        )
    return classes, np.concatenate(list(labels.values()))


def _where(path: Path, table: pa.Table, faulty: np.ndarray) -> str:
    lines = table["line"].to_numpy()[faulty]
    more = f" and {len(lines) - 5:,} more" if len(lines) > 5 else ""
    return f"{path}, line {', '.join(map(str, lines[:5]))}{more}"


def _with_ids(table: pa.Table) -> pa.Table:
    """A table without ids gets its row numbers, from 1."""
    if "id" in table.column_names:
        return table
    return table.append_column("id", pa.array(np.arange(1, len(table) + 1)).cast(pa.string()))


def _groups(texts: pa.ChunkedArray) -> np.ndarray:
    """Number the texts in order of first appearance. Those that differ only in case or spacing are one."""
    bare = pa.chunked_array([pc.replace_substring(pc.utf8_lower(chunk), " ", "") for chunk in texts.chunks])
    return np.concatenate([chunk.indices.to_numpy() for chunk in pc.dictionary_encode(bare).chunks])


def _validation_digest(
    texts: pa.ChunkedArray, labels: np.ndarray, folds: np.ndarray, spans: dict[str, list[int]]
) -> str:
    """Equal for two runs that validate on the same rows, whatever else they train on."""
    rows = slice(*spans.get("valid", spans["train"]))
    sizes = pc.binary_length(texts[rows]).to_numpy()
    return hashlib.sha256(sizes.tobytes() + labels[rows].tobytes() + folds[rows].tobytes()).hexdigest()[:16]


def _max_len(lengths: np.ndarray) -> int:
    """Room for 99.5% of the texts: one freak should not lengthen every lane."""
    return int(np.clip(16 * math.ceil(np.quantile(lengths, 0.995) / 16), 64, 512))


def _unique_ids(table: pa.Table, path: Path) -> pa.ChunkedArray:
    first = pc.index_in(table["id"], table["id"].combine_chunks()).to_numpy()
    if (repeats := first != np.arange(len(first))).any():
        example = table["id"][int(repeats.argmax())].as_py()
        raise QiqcError(f"{_where(path, table, repeats)}: id {example!r} is repeated. Give each row its own id.")
    return table["id"]


def _submission_order(test: Block, paths: dict[str, Path], settings: DataSettings) -> np.ndarray:
    """The test rows in the sample submission's order. Checked now, not after hours of training."""
    table = _with_ids(test.table)
    ids = _unique_ids(table, paths["test"])
    if "sample_submission" not in paths:
        return np.arange(len(ids))
    path = paths["sample_submission"]
    sample = read_table(path, Wanted(("id",), hinted=test.names), settings.encoding).table
    order = pc.index_in(_unique_ids(sample, path), ids.combine_chunks())
    rows: np.ndarray = order.fill_null(-1).to_numpy()
    for here, there, holder, absent in (
        (path, paths["test"], sample, rows < 0),
        (paths["test"], path, table, ~np.isin(np.arange(len(ids)), rows)),
    ):
        if absent.any():
            example = holder["id"][int(absent.argmax())].as_py()
            raise QiqcError(
                f"{_where(here, holder, absent)}: id {example!r} is not in {there}. Use files from the same download."
            )
    return rows
