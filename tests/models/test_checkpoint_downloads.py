import socket

import pytest
import tiny_checkpoint as tiny
from huggingface_hub import constants, hf_hub_download
from loopback_hub import point_at, serving

from qiqc.core.errors import QiqcError
from qiqc.models import checkpoint_hub
from qiqc.models.checkpoint_files import (
    DECLARATIONS,
    FILES,
    Unreachable,
    declaration_files,
    locate,
    tokenizer_definition,
)

NAME = "someone/tiny"


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    tiny.write_checkpoint(tmp_path / "hub" / NAME)
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(checkpoint_hub, "_silent_since", {})
    with serving(tmp_path / "hub") as server:
        point_at(server.server_port, monkeypatch)
        yield server


@pytest.fixture
def notices(monkeypatch):
    lines = []
    monkeypatch.setattr(checkpoint_hub.log, "warning", lambda message, *values: lines.append(message % values))
    return lines


def downloaded(hub):
    return [path.rpartition("/")[2] for method, path in hub.requests if method == "GET"]


def test_a_checkpoint_is_announced_and_downloaded_once(hub, notices):
    (hub.root / NAME / "model.safetensors").write_bytes(bytes(2_500_000))
    paths = locate(NAME)
    assert [path.read_bytes() for path in paths] == [(hub.root / NAME / file).read_bytes() for file in FILES]
    hub.requests.clear()
    assert locate(NAME) == locate(NAME, offline=True) == paths
    assert hub.requests == []
    (notice,) = notices
    assert f"{NAME} (2.5 MB)" in notice and "None of your text leaves" in notice


def test_a_timeout_of_decades_still_downloads(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    assert [path.name for path in locate(NAME)] == list(FILES)


def test_a_cache_without_declarations_works_offline_and_gets_them_online(hub):
    tiny.declare(hub.root / NAME, {"pooling_mode": "cls"})
    for file in FILES:
        hf_hub_download(NAME, file)
    assert declaration_files(NAME, offline=True) == []
    hub.requests.clear()
    assert len(declaration_files(NAME)) == len(DECLARATIONS) == len(downloaded(hub))


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(Unreachable, match="Set HF_HOME"):
        locate(NAME)


def test_a_tokenizer_is_fetched_alone(hub):
    assert tokenizer_definition(NAME) == tokenizer_definition(str(hub.root / NAME))
    assert downloaded(hub) == ["tokenizer.json"]
    with pytest.raises(Unreachable):
        locate(NAME, offline=True)


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub):
    (hub.root / NAME / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(QiqcError, match="unsupported architecture"):
        locate(NAME)
    assert downloaded(hub) == ["config.json"]


@pytest.mark.parametrize("fetch", [locate, tokenizer_definition])
def test_offline_nothing_is_asked(fetch, hub, monkeypatch):
    with pytest.raises(Unreachable, match="downloads are off"):
        fetch(NAME, offline=True)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(Unreachable, match="downloads are off"):
        fetch(NAME)
    assert hub.requests == []


@pytest.mark.parametrize("name", ["nobody/nothing", "./no/such/folder", NAME])
def test_a_wrong_name_is_not_blamed_on_the_network(name, hub):
    (hub.root / NAME / "model.safetensors").unlink()
    with pytest.raises(QiqcError, match="neither a folder nor a model") as caught:
        locate(name)
    assert not isinstance(caught.value, Unreachable)


@pytest.mark.parametrize("status", [200, 403, 429, 503])  # a login page, a firewall, and a hub that is busy or down
def test_a_hub_that_serves_nothing_is_asked_once(status, hub):
    hub.status = status
    with pytest.raises(Unreachable, match="could not be downloaded"):
        locate(NAME)
    assert len(hub.requests) == 1


@pytest.mark.parametrize(("listening", "reason"), [(False, "could not be downloaded"), (True, "did not answer")])
def test_a_closed_or_silent_port_is_unreachable(listening, reason, monkeypatch):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
            monkeypatch.setattr(checkpoint_hub, "ANSWER_SECONDS", 0.2)
        point_at(port.getsockname()[1], monkeypatch)
        with pytest.raises(Unreachable, match=reason):
            locate(NAME)
