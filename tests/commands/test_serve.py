"""Every server here is a real one, on loopback, that the test itself starts."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvicorn
from conftest import LINEAR, QIQC, topics, write_csv

import qiqc as package
from qiqc.commands.serve.access import Access, listen, url_of
from qiqc.commands.serve.api import build_api
from qiqc.commands.serve.batching import Batcher
from qiqc.commands.serve.gate import Gate
from qiqc.commands.serve.limits import Limits
from qiqc.core.errors import QiqcError

MAX_BODY = 30_000
MAX_TEXTS = 20
PATIENCE = 60  # seconds, for what should take none
PRIVATE = "zq-private-words"
ONE_TEXT = {"texts": ["on w1x"]}


@pytest.fixture(autouse=True)
def no_token_from_outside(monkeypatch):
    monkeypatch.delenv("QIQC_TOKEN", raising=False)


def exported(table, *options):
    work = ("--work", table.parent / "work")
    package.main("train", "--train", table, *LINEAR, *work, *options)
    package.main("export", "--out", table.parent / "model", *work)
    return table.parent / "model"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return exported(topics(tmp_path_factory.mktemp("served") / "notes.csv", ["ant", "bee", "猫"]))


def client_of(url):
    return httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False, verify=False)


@contextlib.contextmanager
def process_serving(folder, *options, **variables):
    arguments = [*QIQC, "serve", folder, "--port", "0", "--json", *map(str, options)]
    environment = {name: value for name, value in os.environ.items() if name != "QIQC_TOKEN"} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, env=environment, text=True, **pipes) as process:
        try:
            with client_of(
                json.loads(process.stdout.readline() or pytest.fail(process.stderr.read()))["url"]
            ) as client:
                yield process, client
        finally:
            process.kill()


@pytest.fixture(scope="module")
def client(folder):
    with process_serving(folder, "--max-body", MAX_BODY, "--max-texts", MAX_TEXTS) as (_, client):
        yield client


@contextlib.contextmanager
def thread_serving(model, **limits):
    """For a test that needs its hands on the model."""
    app = Gate(build_api(model, Limits(**limits), needs_token=False), Access(), Limits(**limits))
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with listen("127.0.0.1", 0, Access()) as listener, ThreadPoolExecutor() as pool:
        url = url_of(listener)
        pool.submit(server.run, [listener])
        try:
            with client_of(url) as client:
                yield client
        finally:
            server.should_exit = True


@contextlib.contextmanager
def half_sent(client, body, headers=""):
    """A connection whose request the server has in hand, and whose `body` it is waiting for."""
    with socket.create_connection((client.base_url.host, client.base_url.port), PATIENCE) as connection:
        head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n"
        connection.sendall(f"{head}{headers}\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        yield connection


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


# Answers


@pytest.mark.parametrize("top", [None, 2])
def test_predictions_are_those_of_predict(top, client, folder, qiqc):
    texts = ["on w0x", "on w2x 🐈", "", "a\nb\x00 w1x"]
    options = [word for text in texts for word in ("--text", text)] + (["--top", top] if top else [])
    printed = qiqc("predict", folder, "--json", *options).out.splitlines()
    predictions = client.post("/predict", json={"texts": texts, "top": top}).json()["predictions"]
    assert predictions == list(map(json.loads, printed))
    assert [predictions[row]["prediction"] for row in (0, 1, 3)] == ["ant", "猫", "bee"]
    assert client.post("/predict", json={"texts": []}).json() == {"predictions": []}


def test_an_explanation_is_that_of_explain(client, folder, qiqc):
    printed = qiqc("explain", folder, "--json", "--text", "note on w1x", "--label", "ant").json
    assert client.post("/explain", json={"text": "note on w1x", "label": "ant"}).json() == printed


def test_health_names_the_run(client, folder):
    health = client.get("/health").json()
    assert health["status"] == "ok"
    assert [health["run"]] == [path.name[: len(health["run"])] for path in folder.parent.glob("work/train/[!.]*/")]
    assert abs(time.mktime(time.strptime(health["date"][:10], "%Y-%m-%d")) - time.time()) < 3 * 24 * 3600


def test_the_openapi_page_has_examples_that_work(client):
    assert "openapi.json" in client.get("/", follow_redirects=True).text
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/predict", "/explain", "/health"}
    for path in ("/predict", "/explain"):
        example = paths[path]["post"]["requestBody"]["content"]["application/json"]["example"]
        assert client.post(path, json=example).status_code == 200


def test_concurrent_requests_get_their_own_answers(client):
    def labels(number):
        reply = client.post("/predict", json={"texts": [f"on w{number % 3}x"] * (1 + number % 4)})
        return [row["prediction"] for row in reply.json()["predictions"]]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(labels, range(48))) == [[["ant", "bee", "猫"][n % 3]] * (1 + n % 4) for n in range(48)]


def test_a_model_of_numbers_with_two_text_columns(tmp_path, qiqc):
    rows = [(f"title {i} t{i % 2}x", f"body {i} b{i % 5}x", i % 2 + i % 5 / 10) for i in range(200)]
    table = write_csv(tmp_path / "pairs.csv", ["title", "body", "score"], rows)
    folder = exported(table, "--text-column", "title", "--text-column", "body", "--metric", "rmse")
    expected = qiqc("predict", folder, "--json", "--text", "t1x", "--text", "b3x").json
    with thread_serving(package.load(folder)) as client:
        texts = [["t1x", "b3x"], {"body": "b3x", "id": 7, "title": "t1x"}]
        assert client.post("/predict", json={"texts": texts}).json()["predictions"] == [pytest.approx(expected)] * 2
        assert client.post("/explain", json={"text": texts[1]}).json()["text"] == "t1x\nb3x"
        for text in ("t1x", ["t1x"], ["t1x", None], {"title": "t1x"}):
            detail = client.post("/predict", json={"texts": [text]}).json()["detail"]
            assert detail == "texts[0] must be a list of 2 strings, or an object with a string for title and body."


# Bad requests


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/predict", b"", 400, "Invalid JSON: EOF"),
        ("/predict", b'{"texts": ["a",]}', 400, "trailing comma at line 1"),
        ("/predict", b'{"texts": ["caf\xe9"]}', 400, "UTF-8"),
        ("/predict", rb'{"texts": ["\ud83d"]}', 400, "whole characters"),
        ("/predict", rb'{"texts": ["\udc00 a"]}', 400, "surrogate"),
        ("/predict", b"[" * 2000, 400, "recursion limit"),
        ("/predict", b'["a"]', 422, "The body: Input should be an object"),
        ("/predict", b'{"text": "a"}', 422, "texts: Field required"),
        ("/predict", b'{"texts": "a"}', 422, "texts: Input should be a valid array"),
        ("/predict", b'{"texts": ["a", null]}', 422, "texts[1] must be a string"),
        ("/predict", b'{"texts": [["a", "b"]]}', 422, "texts[0] must be a string"),
        ("/predict", b'{"texts": ["a"], "top": 0}', 422, "top: Input should be greater"),
        ("/predict", json.dumps({"texts": [""] * (MAX_TEXTS + 1)}), 413, "--max-texts"),
        ("/explain", b'{"text": "a", "label": "cow"}', 422, "'cow' is not one of the model's labels"),
        ("/explain", json.dumps({"text": "a " * 2001}), 422, "2,001 words"),
        ("/explain", json.dumps({"text": "a" * 20_001}), 413, "20,000 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_the_cause(path, body, status, cause, client):
    reply = client.post(path, content=body)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("size", "status"), [(MAX_BODY, 200), (MAX_BODY + 1, 413), (100 * MAX_BODY, 413)])
def test_the_limit_on_a_body_is_exact(size, status, chunked, client):
    body = json.dumps(ONE_TEXT).encode("utf-8-sig").ljust(size)
    content = (body[start : start + 3000] for start in range(0, size, 3000)) if chunked else body
    assert client.post("/predict", content=content).status_code == status


def test_a_body_declared_too_large_is_not_waited_for(client):
    with socket.create_connection((client.base_url.host, client.base_url.port), PATIENCE) as connection:
        connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


# Too much work


def test_a_full_queue_is_refused_at_once_and_recovers(folder, monkeypatch):
    model = package.load(folder)
    at_work, may_finish = threading.Event(), threading.Event()
    logits = model.logits
    monkeypatch.setattr(model, "logits", lambda texts: (at_work.set(), may_finish.wait(PATIENCE), logits(texts))[-1])
    with thread_serving(model, queued_texts=3) as client, ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/predict", json={"texts": ["a", "b", "c"]})
        assert at_work.wait(PATIENCE)
        refused = client.post("/predict", json=ONE_TEXT)
        health = client.get("/health")
        may_finish.set()
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert "3 queued texts" in refused.json()["detail"]
        assert health.status_code == first.result().status_code == 200
        assert client.post("/predict", json=ONE_TEXT).status_code == 200


def test_a_request_holds_its_place_only_while_its_client_stays(folder):
    with thread_serving(package.load(folder), requests=1) as client:
        with half_sent(client, "{}"):
            assert client.post("/predict", json=ONE_TEXT).status_code == 503
            assert client.get("/health").status_code == 200
        wait_until(lambda: client.post("/predict", json=ONE_TEXT).status_code == 200)


def test_a_body_that_never_comes_is_given_up(folder):
    with thread_serving(package.load(folder), body_seconds=0.2) as client, half_sent(client, "{}") as connection:
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")


def test_waiting_requests_share_a_batch_but_not_a_fault():
    batches = []

    def work(rows, option):
        batches.append("".join(text for (text,) in rows))
        if ("!",) in rows:
            raise QiqcError("bad")
        return [f"{text}{option}" for (text,) in rows]

    async def ask_at_once(*requests):
        batcher = Batcher(work, batch_rows=4, queue_rows=100)
        asked = [batcher.answer([(text,) for text in texts], option) for texts, option in requests]
        return await asyncio.gather(*asked, return_exceptions=True)

    *answers, fault = asyncio.run(ask_at_once(("ab", 1), ("c", 1), ("de", 1), ("f", 2), ("!", 2)))
    assert answers == [["a1", "b1"], ["c1"], ["d1", "e1"], ["f2"]]
    assert str(fault) == "bad"
    assert batches == ["abc", "de", "f!", "f", "!"]


# Who is answered


@pytest.mark.parametrize(
    ("host", "status"),
    [("LocalHost:80", 200), ("[::1]:80", 200), ("example.test", 403), ("127.0.0.1.example.test", 403), ("[", 403)],
)
def test_without_a_token_only_local_names_are_answered(host, status, client):
    assert client.base_url.host == "127.0.0.1"
    assert client.post("/predict", json=ONE_TEXT, headers={"Host": host}).status_code == status


def test_a_token_or_the_waiver_lets_a_proxy_pass_its_own_host():
    assert Access(token="secret").accepts_host("example.test")
    assert Access(waived=True).accepts_host("example.test")


def test_a_token_file_wins_over_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("QIQC_TOKEN", "older")
    (tmp_path / "token").write_text("newer\r\n")
    assert Access.chosen(None, tmp_path / "token", waived=False).token == "newer"


def test_a_guarded_server_logs_no_text_and_finishes_its_requests_on_sigterm(folder):
    with process_serving(folder, QIQC_TOKEN="secret") as (process, client):
        for wrong in (b"", b"Bearer", b"Bearer secre", b"Bearer secrets", b"Basic secret", b"Bearer s\xe9cret"):
            for path in ("/predict", "/explain", "/predict/"):
                assert client.post(path, json=ONE_TEXT, headers={"Authorization": wrong}).status_code == 401
        assert client.get("/health").status_code == 200
        assert client.get("/openapi.json").json()["components"]["securitySchemes"]["token"]["scheme"] == "bearer"

        client.headers["Authorization"] = "Bearer secret"
        bodies = {json.dumps({"texts": [PRIVATE]}): 200, json.dumps({PRIVATE: PRIVATE}): 422, PRIVATE: 400}
        for body, status in bodies.items():
            assert client.post(f"/predict?text={PRIVATE}", content=body).status_code == status

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex((client.base_url.host, client.base_url.port)) != 0

        body = json.dumps(ONE_TEXT).encode()
        with half_sent(client, body, "Authorization: Bearer secret\r\n") as connection:
            process.send_signal(signal.SIGTERM)
            wait_until(is_closed)
            connection.sendall(body)
            assert b'"prediction":"bee"' in connection.makefile("rb").read()
        assert process.communicate(timeout=PATIENCE) == ("", "")
        assert process.returncode == 0


def test_a_failure_is_logged_without_its_message(folder, monkeypatch, capsys, caplog):
    model = package.load(folder)
    monkeypatch.setattr(model, "logits", lambda texts: {}[texts[0].as_py()])
    with thread_serving(model) as client:
        reply = client.post("/predict", json={"texts": [PRIVATE]})
    logged = capsys.readouterr().err + caplog.text
    assert reply.status_code == 500
    assert "A request failed with KeyError" in logged
    assert PRIVATE not in logged + reply.text


# Starting


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--host", "0.0.0.0"), "Give a token"),
        (("--host", "::"), "Give a token"),
        (("--token", ""), "--token must hold one word"),
        (("--token", "secret", "--no-token"), "contradicts"),
        (("--token-file", "nowhere"), "nowhere"),
        ((), "not an exported model"),
    ],
)
def test_what_cannot_be_served_is_refused(options, message, qiqc):
    assert message in qiqc("serve", "no-model", "--port", 0, *options, status=2).err


def test_a_port_in_use_is_named(client, folder, qiqc):
    port = client.base_url.port
    assert f"Port {port} is in use" in qiqc("serve", folder, "--port", port, status=2).err


def test_the_missing_extra_is_named(folder, qiqc, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastapi", None)
    assert "pip install '.[serve]'" in qiqc("serve", folder, status=2).err
