"""The two toy kinds of docs/architecture.md, added through the table alone."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qiqc import load
from qiqc.models import kinds

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


@pytest.fixture
def documented_kinds(monkeypatch):
    """Run the page's own Python, with a copy of the table in place of the real one."""
    before = dict(kinds.KINDS)
    namespace = {"__name__": "documented"}
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL):
        exec(block, namespace)
    yield
    kinds.KINDS.clear()
    kinds.KINDS.update(before)


@pytest.mark.parametrize(("name", "setting"), [("mean", "mean.hidden=24"), ("centroid", "centroid.sharpness=2")])
def test_a_toy_kind_trains_exports_predicts_and_reports(name, setting, qiqc, data, documented_kinds):
    options = "--model", name, "--set", setting, "--folds", 2, "--epochs", 15, "--probabilities", "p.csv"
    assert qiqc("run", "--data", data, *options, "--json").json["train"]["ap"] > 0.5  # Chance is 0.15.
    qiqc("export")
    qiqc("predict", "model", data / "test.csv", "--out", "out.csv")
    np.testing.assert_allclose(pd.read_csv("out.csv").probability, pd.read_csv("p.csv").probability, atol=1e-5)
    assert load("model").explain("Why so smug?")["words"]
    qiqc("report")
    assert f"{name}" in Path("report.html").read_text()
