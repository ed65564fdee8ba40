"""The HTTP API of one model. docs/serve.md describes it."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from qiqc.commands.predict import prediction_records
from qiqc.commands.serve.batching import Batcher, QueueFull, Row
from qiqc.commands.serve.gate import Refusal, busy
from qiqc.commands.serve.limits import Limits
from qiqc.commands.serve.messages import ExplainRequest, Failure, Health, Predictions, PredictRequest, parse, row_of
from qiqc.core.errors import QiqcError
from qiqc.core.records import Json, Record
from qiqc.core.version import VERSION
from qiqc.inference.explain import Explanation
from qiqc.inference.model import Model

BATCH_ROWS = 256
FAILURES: dict[int | str, Json] = {"4XX": {"model": Failure}, "5XX": {"model": Failure}}
TOKEN_SCHEME = "token"
EXAMPLE_TEXT = "Why is the sky blue?"


def build_api(model: Model, limits: Limits, needs_token: bool) -> FastAPI:
    """The routes for `model`, within `limits`. `needs_token` only informs the OpenAPI page: `Gate` checks tokens."""
    columns = model.columns.text
    example = EXAMPLE_TEXT if len(columns) == 1 else [EXAMPLE_TEXT] * len(columns)

    def score(rows: list[Row], top: int | None) -> list[Json]:
        return prediction_records(model, rows, top)

    def explain_each(rows: list[Row], label: str | int | None) -> list[Json]:
        return [model.explain(row, label) for row in rows]

    # An explanation scores its text once for each word, so it has a queue of its own and holds up no prediction.
    predictions = Batcher(score, BATCH_ROWS, limits.queued_texts)
    explanations = Batcher(explain_each, 1, limits.queued_explanations)
    api = _bare_api()

    @api.post(
        "/predict",
        response_model=Predictions,
        responses=FAILURES,
        openapi_extra=_operation(PredictRequest, {"texts": [example]}, needs_token),
    )
    async def predict(request: Request) -> Response:
        """Label some texts."""
        body = parse(await request.body(), PredictRequest)
        if len(body.texts) > limits.texts:
            detail = f"The request has over {limits.texts:,} texts. Send fewer, or raise --max-texts."
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
        rows = [row_of(text, columns, f"texts[{number}]") for number, text in enumerate(body.texts)]
        answers = await _answers(predictions, rows, body.top, f"{limits.queued_texts:,} queued texts")
        return JSONResponse({"predictions": answers})

    @api.post(
        "/explain",
        response_model=Explanation,
        responses=FAILURES,
        openapi_extra=_operation(ExplainRequest, {"text": example}, needs_token),
    )
    async def explain(request: Request) -> Response:
        """Give each word's contribution to one prediction, as `qiqc explain --json` does."""
        body = parse(await request.body(), ExplainRequest)
        row = row_of(body.text, columns, "text")
        if sum(map(len, row)) > limits.explained_characters:
            detail = f"The text has over {limits.explained_characters:,} characters. Give the part that matters."
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)
        (answer,) = await _answers(explanations, [row], body.label, f"{limits.queued_explanations} queued explanations")
        return JSONResponse(answer)

    @api.get("/health")
    async def health() -> Health:
        """Say which run is being served, and when it was trained."""
        return health_of(model)

    @api.get("/", include_in_schema=False)
    async def front_page() -> Response:
        return RedirectResponse("docs")

    if needs_token:
        # FastAPI keeps the schema that it builds here, and serves that.
        api.openapi()["components"]["securitySchemes"] = {TOKEN_SCHEME: {"type": "http", "scheme": "bearer"}}
    return api


def health_of(model: Model) -> Health:
    return Health(run=model.run, date=model.trained, version=VERSION)


def _bare_api() -> FastAPI:
    api = FastAPI(
        title="qiqc",
        version=VERSION,
        redoc_url=None,
        # Its records of failures hold their messages, which may quote a text.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @api.exception_handler(Refusal)
    async def refuse(request: Request, refusal: Refusal) -> Response:
        return refusal.response()

    @api.exception_handler(Exception)
    async def fail(request: Request, error: Exception) -> Response:
        return Refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "The server failed. Its log says where.").response()

    return api


async def _answers[Option](batcher: Batcher[Option], rows: list[Row], option: Option, limit: str) -> list[Json]:
    if not rows:
        return []
    try:
        return await batcher.answer(rows, option)
    except QueueFull:
        raise busy(limit) from None
    except QiqcError as error:
        raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error)) from None


def _operation(body: type[Record], example: Json, needs_token: bool) -> Json:
    """What FastAPI cannot see of a route that parses its own `body`, as OpenAPI states it."""
    content = {"application/json": {"schema": body.model_json_schema(), "example": example}}
    security = [{TOKEN_SCHEME: list[str]()}] if needs_token else []
    return {"requestBody": {"required": True, "content": content}, "security": security}
