"""Cache keys follow the code's imports, and nothing else about it."""

import subprocess
import sys

import pytest

from qiqc.core.code import index_code, package_sources

SOURCES = {
    "qiqc/__init__.py": "from qiqc import top",
    "qiqc/top.py": "def run():\n    from qiqc.low import helper\n",
    "qiqc/low/__init__.py": "",
    "qiqc/low/helper.py": '"""Adds."""\nfrom qiqc.base import ONE\n\ndef add(x):\n    return x + ONE\n',
    "qiqc/base.py": "ONE = 1\n",
    "qiqc/other.py": "TWO = 2\n",
}


def digest_after(path, old, new):
    assert old in SOURCES[path]
    return index_code(SOURCES | {path: SOURCES[path].replace(old, new)}).digest("qiqc.top")


def test_an_edit_behind_a_late_import_changes_the_digest():
    assert digest_after("qiqc/base.py", "1", "3") != index_code(SOURCES).digest("qiqc.top")


@pytest.mark.parametrize(
    "edit",
    [
        ("qiqc/low/helper.py", "Adds.", "It adds one."),
        ("qiqc/low/helper.py", "x + ONE\n", "(x +\n ONE)  # a comment\n"),
        ("qiqc/other.py", "2", "3"),
    ],
)
def test_comments_layout_and_other_modules_do_not(edit):
    assert digest_after(*edit) == index_code(SOURCES).digest("qiqc.top")


def test_a_module_that_has_moved_is_an_error():
    with pytest.raises(KeyError):
        index_code(SOURCES).digest("qiqc.gone")


def test_the_index_covers_what_python_really_imports():
    script = "import sys, qiqc.stages.prepare; print(*(name for name in sys.modules if name.startswith('qiqc.')))"
    imported = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    index = index_code(package_sources())
    assert len(imported) > 20 and imported - set(index.reached_from("qiqc.stages.prepare")) <= {"qiqc.core.version"}
    assert {"qiqc.models.nn.rcnn", "qiqc.models.linear"} <= set(index.reached_from("qiqc.stages.train"))
