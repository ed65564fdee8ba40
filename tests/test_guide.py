"""The commands of docs/guide.md, run as they are written."""

import random
import re
import shlex
import subprocess
from pathlib import Path

import httpx
from conftest import QIQC, read_csv, write_csv

from qiqc import load

GUIDE = Path(__file__).parents[1] / "docs/guide.md"
COMPLAINTS = {
    "billing": ["I was charged twice", "the invoice is wrong", "my refund is late"],
    "delivery": ["my parcel has not arrived", "the courier lost the box", "tracking shows nothing"],
    "account": ["the reset link does not work", "I cannot log in", "my password is refused"],
}
OPENINGS = ["Hello,", "Good morning,", "Sorry, but", "Once again", "Please help:", "As I wrote,"]
HEADER = ["id", "message", "team", "received"]


def tickets(count, prefix):
    """Made-up rows. One in eight names two teams' complaints, so that nobody could be sure of it."""
    rng = random.Random(prefix)
    rows = []
    for number in range(count):
        team, other = rng.sample(list(COMPLAINTS), 2)
        complaints = [rng.choice(COMPLAINTS[name]) for name in ([team] if number % 8 else sorted([team, other]))]
        message = f"{rng.choice(OPENINGS)} {' and '.join(complaints)} for my order {prefix}{number}"
        rows.append([f"{prefix}{number}", message, team, f"2025-03-{number % 28 + 1:02}"])
    return rows


def fill_in(path, teams):
    rows = [row | {"team": teams[row["id"]]} for row in read_csv(path)]
    write_csv(path, list(rows[0]), [row.values() for row in rows])


def served(arguments, curl):
    """The reply to the guide's request, from the guide's server on a free port in place of its own."""
    arguments[arguments.index("--port") + 1] = "0"
    _, address, _, body = curl
    with subprocess.Popen([*QIQC, *arguments], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            return httpx.post(url + address.removeprefix("localhost:8000"), content=body, trust_env=False).json()
        finally:
            server.terminate()


def test_the_guide_leads_from_a_half_labelled_table_to_a_served_model(qiqc, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    rows = tickets(600, "T")
    teams = {row[0]: row[2] for row in rows}
    write_csv("tickets.csv", HEADER, rows[:300] + [[id, message, "", date] for id, message, _, date in rows[300:]])
    write_csv("held-out.csv", HEADER, tickets(200, "H"))
    write_csv("inbox.csv", ["id", "message", "received"], [[id, text, date] for id, text, _, date in tickets(80, "N")])

    blocks = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    *commands, serve, curl = [line for block in blocks for line in block.splitlines()]
    printed = {}
    for line, following in zip(commands, [*commands[1:], ""], strict=True):
        _, command, *options = shlex.split(line)
        # The default would train networks, which other tests cover. Later commands pick this option up.
        cheaply = ["--model", "linear"] if command == "run" else []
        printed[command] = qiqc(command, *options, *cheaply).out
        if command == "suggest":
            assert printed[command].splitlines()[-1].strip() == following.partition(" --name")[0]
            fill_in(options[-1], teams)

    assert all(name in printed["compare"] for name in ("first", "second", "third"))
    assert "not comparable" not in printed["compare"]
    assert "it answers" in printed["tune-threshold"] and "it answers" in printed["evaluate"]
    routed = read_csv("routed.csv")
    assert [{name: row[name] for name in ("id", "message", "received")} for row in routed] == read_csv("inbox.csv")
    answers = [(row["prediction"], ticket[2]) for row, ticket in zip(routed, tickets(80, "N"), strict=True)]
    right = [prediction == team for prediction, team in answers if prediction]
    assert len(right) >= 60 and sum(right) >= 0.9 * len(right)
    assert load("model").run == "third"

    (reply,) = served(shlex.split(serve)[1:], shlex.split(curl))["predictions"]
    assert reply["prediction"] == "billing"
