"""The bodies of requests and replies. Their docstrings and descriptions appear on the OpenAPI page."""

import codecs
from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, SkipValidation, ValidationError

from qiqc.commands.serve.batching import Row
from qiqc.commands.serve.gate import Refusal
from qiqc.core.records import Json, Record

# `row_of` checks these, since only the model knows its text columns.
Text = SkipValidation[str | list[str] | dict[str, str]]
FOR_SEVERAL_COLUMNS = "For a model of several text columns, a text is a list of them in order, or an object by name."
MOST_FAULTS_NAMED = 3


class _Request(Record):
    model_config = ConfigDict(extra="forbid", strict=True)


class PredictRequest(_Request):
    texts: Annotated[list[Text], Field(description=FOR_SEVERAL_COLUMNS)]
    top: Annotated[int | None, Field(ge=1, description="Give this many of the likeliest labels, not all.")] = None


class ExplainRequest(_Request):
    text: Annotated[Text, Field(description=FOR_SEVERAL_COLUMNS)]
    label: Annotated[str | int | None, Field(description="Default: the positive or the predicted one.")] = None


class Predictions(Record):
    """An object for each text, in order, with the fields of `qiqc predict --json`."""

    predictions: list[Json]


class Health(Record):
    """The run's name and date are null if the export is too old to hold them."""

    status: Literal["ok"] = "ok"
    run: str | None
    date: str | None
    version: str


class Failure(Record):
    """The cause, and the remedy."""

    detail: str


def parse[Body: _Request](body: bytes, kind: type[Body]) -> Body:
    """Read `body` as this `kind` of request. Unlike the json module, pydantic refuses lone surrogates."""
    try:
        return kind.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        faults = error.errors(include_input=False, include_url=False)[:MOST_FAULTS_NAMED]
    if faults[0]["type"] == "json_invalid":
        raise Refusal(HTTPStatus.BAD_REQUEST, f"{faults[0]['msg']}. Send JSON in UTF-8, with whole characters only.")
    causes = [f"{fault['loc'][0] if fault['loc'] else 'The body'}: {fault['msg']}." for fault in faults]
    raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, f"{' '.join(causes)} The fields are {', '.join(kind.model_fields)}.")


def row_of(text: object, columns: Sequence[str], place: str) -> Row:
    """The `text` at this `place` in a request, as one string for each of the model's `columns`."""
    if isinstance(text, dict):
        cells = [text.get(column) for column in columns]
    elif isinstance(text, list) and len(columns) > 1:
        cells = text
    else:
        cells = [text]
    row = tuple(cell for cell in cells if isinstance(cell, str))
    if len(row) == len(cells) == len(columns):
        return row
    wanted = "a string" if len(columns) == 1 else f"a list of {len(columns)} strings"
    detail = f"{place} must be {wanted}, or an object with a string for {' and '.join(columns)}."
    raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, detail)
