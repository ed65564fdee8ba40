"""Bring structured values, and the exports of labelling tools, to plain cells. A list becomes JSON text."""

import ast
import json
import re
from typing import Any

from qiqc.data.tables.names import USUAL_LABEL

type JsonObject = dict[str, Any]
LABEL_KEYS = {name for group in USUAL_LABEL for name in group}
MAX_DEPTH = 3
NUMPY_LIST = re.compile(r"\[\s*(?:(?:-?\d+|'[^']*')\s+)*(?:-?\d+|'[^']*')\s*\]")


def cell_of(value: Any) -> str:
    """A value from JSON, Parquet or a workbook, as it would be typed in a CSV file."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        items = [item if isinstance(item, list | dict) else cell_of(item) for item in value]
        return json.dumps(items, ensure_ascii=False, default=str)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def flatten(record: JsonObject, depth: int = 0) -> JsonObject:
    """A record without objects inside it: `{"meta": {"source": "web"}}` gets the key `meta.source`."""
    if dict not in map(type, record.values()):
        return record
    if isinstance(record.get("data"), dict) and ("annotations" in record or "completions" in record):
        record = _label_studio_task(record)
    flat = {}
    for key, value in record.items():
        if not isinstance(value, dict) or depth == MAX_DEPTH:
            flat[key] = value
        elif key in LABEL_KEYS or "choices" in value:
            flat[key] = value or None
        else:
            flat |= {f"{key}.{inner}": item for inner, item in flatten(value, depth + 1).items()}
    return flat


def _label_studio_task(task: JsonObject) -> JsonObject:
    """The task's own data, with the choices of its ground truth or else of its last annotation."""
    annotations = [item for item in _objects(task.get("annotations") or task.get("completions")) if item.get("result")]
    annotations = [item for item in annotations if not item.get("was_cancelled")]
    annotations.sort(key=lambda annotation: bool(annotation.get("ground_truth")))
    values = [result.get("value") for result in _objects(annotations[-1]["result"])] if annotations else []
    chosen = [value for value in _objects(values) if "choices" in value or "rating" in value]
    return {"id": task.get("id"), **task["data"], "label": chosen or None}


def _objects(value: Any) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def label_cell(cell: str) -> str | None:
    """A label cell that starts with a bracket, as a JSON list of labels.

    Returns:
        The cell itself if it is just a label in brackets, and None if its structure holds no labels.
    """
    if NUMPY_LIST.fullmatch(cell):
        return cell_of([item.strip("'") for item in re.findall(r"'[^']*'|-?\d+", cell)])
    value = _parse(cell)
    if not isinstance(value, list | dict):
        return cell
    if value == {}:
        return ""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict) and "rating" in value[0]:
        return cell_of(value[0]["rating"])
    labels = _labels_in(value)
    return None if labels is None else cell_of(labels)


def _parse(cell: str) -> Any:
    """The value that a cell spells in JSON or, as pandas writes lists, in Python."""
    try:
        return json.loads(cell, parse_float=str)
    except (ValueError, RecursionError):
        try:
            return ast.literal_eval(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None


def _labels_in(value: list[Any] | JsonObject) -> list[Any] | None:
    if isinstance(value, dict):
        if isinstance(value.get("choices"), list):  # Label Studio
            return value["choices"]
        try:  # spaCy gives each label a score from 0 to 1.
            return [label for label, score in value.items() if float(score or 0) >= 0.5]
        except (ValueError, TypeError):
            return None
    labels = []
    for item in value:
        if isinstance(item, dict) and isinstance(item.get("choices"), list):
            labels += item["choices"]
        elif isinstance(item, list | dict):
            return None
        else:
            labels.append(item)
    return labels
