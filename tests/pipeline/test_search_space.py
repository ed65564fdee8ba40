"""The space file, and what the sampler draws from it."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiqc.core.errors import QiqcError
from qiqc.models.kinds import KINDS, settings_from
from qiqc.pipeline.search.sampler import proposals
from qiqc.pipeline.search.space import built_in_file, read_space, unfixed
from qiqc.pipeline.search.trial import Trial
from qiqc.tasks.metrics import AP, RMSE


@pytest.fixture(scope="module")
def space_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("space") / "mine.toml"

    def read(text, model="rcnn", *others):
        path.write_text(text, encoding="utf-8")
        return read_space(path, model, [model, *others])

    return read


def draws(space, count):
    return list(itertools.islice(proposals(space, AP, [], 0, 1), count))


@pytest.mark.parametrize("model", list(KINDS))
def test_every_kind_has_a_space_whose_draws_are_valid_settings(model):
    drawn = draws(read_space(built_in_file(model), model, [model]), 5)
    assert len({json.dumps(settings) for settings in drawn}) > 1
    for settings in drawn:
        section = settings_from({f"{model}.{key}": value for key, value in settings.items()}).as_json()[model]
        assert settings.items() <= section.items()


@pytest.mark.parametrize(
    ("text", "key", "cause"),
    [
        ("learning_rat = [0.1]", "learning_rat", "Did you mean"),
        ("dropout = { low = 0.5, high = 0.1 }", "dropout", "less than high"),
        ("dropout = { low = 0, high = 0.5, log = true }", "dropout", "more than 0"),
        ("dropout = { low = 0, high = 1.5 }", "dropout", "less than 1"),
        ("dropout = { low = 0, hihg = 0.5 }", "dropout", "such as"),
        ("dropout = { low = nan, high = 0.5 }", "dropout", "finite"),
        ("dropout = 0.1", "dropout", "--set"),
        ("dropout = []", "dropout", "a list such as"),
        ("epochs = { low = 1.5, high = 4 }", "epochs", "integer"),
        ("own_word = { low = 0, high = 1 }", "own_word", "not a number"),
        ('cell = ["lstm", "rnn"]', "cell", "'gru'"),
        ("[text]\nmax_len = [20, 40]", "text.max_len", "new prepare or embed"),
        ("vectors.dim = [20, 40]", "vectors.dim", "new prepare or embed"),
        ('checkpoint = ["a", "b"]', "checkpoint", "new prepare or embed"),
        ("[train]\nepochs = [2, 4]", "train.epochs", "under [rcnn]"),
        ("[dcnn]\nk_top = [1, 2]", "dcnn.k_top", "--model dcnn"),
        ("dropout = [0.1", "", "not UTF-8 TOML"),
    ],
)
def test_a_fault_names_the_file_the_key_and_the_cause(space_of, text, key, cause):
    with pytest.raises(QiqcError) as raised:
        space_of(text)
    assert all(part in str(raised.value) for part in ("mine.toml", key, cause))


def test_a_heading_keeps_keys_to_one_model(space_of):
    text = "dropout = [0.1]\nepochs = [1]\n[rcnn]\nepochs = [7]\n[dcnn]\nk_top = [3]"
    assert draws(space_of(text, "rcnn", "dcnn"), 1) == [{"dropout": 0.1, "epochs": 7}]
    assert draws(space_of(text, "dcnn", "rcnn"), 1) == [{"dropout": 0.1, "epochs": 1, "k_top": 3}]


def test_a_setting_is_fixed_even_at_its_default_but_not_by_auto(space_of):
    space = space_of('cell = ["gru"]\nepochs = [2]\ndropout = [0.1]\ncontext = [8]')
    named = {"rcnn.cell": "lstm", "train.epochs": 3, "train.dropout": None, "compact.context": 4}
    assert list(unfixed(space, "rcnn", named)) == ["dropout", "context"]


# What docs/settings.md allows for each, said again without the settings' own classes.
ALLOWED = {
    "context": lambda value: value == int(value) and 1 <= value <= 4096,
    "dropout": lambda value: 0 <= value < 1,
    "learning_rate": lambda value: value > 0,
}
NUMBERS = st.integers(-1, 5000) | st.floats(-0.1, 1.1).map(lambda value: round(value, 5))


@given(st.sampled_from(list(ALLOWED)), st.tuples(NUMBERS, NUMBERS).map(sorted), st.booleans(), st.booleans())
def test_a_range_is_refused_or_every_draw_lies_in_it(space_of, key, ends, log, backwards):
    low, high = ends[::-1] if backwards and log else ends
    text = f"{key} = {{ low = {low}, high = {high}, log = {json.dumps(log)} }}"
    if not (ALLOWED[key](low) and ALLOWED[key](high) and low < high and (low > 0 or not log)):
        with pytest.raises(QiqcError, match=rf"mine\.toml: {key}"):
            space_of(text)
        return
    for settings in draws(space_of(text), 4):
        assert low <= settings[key] <= high
        assert isinstance(settings[key], int) == (key == "context")


ATOMS = st.sampled_from(["1", "0.5", "-3", "true", '"gru"', '"auto"', '""', "inf", "1979-05-27", "[]", "{}", "[[2]]"])
VALUES = st.recursive(
    ATOMS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda values: f"[{', '.join(values)}]")
        | st.dictionaries(st.sampled_from(["low", "high", "log", "epochs"]), inner).map(
            lambda table: "{" + ", ".join(f"{key} = {value}" for key, value in table.items()) + "}"
        )
    ),
    max_leaves=4,
)


@given(st.sampled_from(["cell", "epochs", "dropout", "own_word", "rcnn", "train", "dcnn", '"a.b"', '""']), VALUES)
def test_any_toml_gives_valid_settings_or_a_clear_error(space_of, key, value):
    try:
        space = space_of(f"{key} = {value}")
    except QiqcError as error:
        assert "mine.toml" in str(error)
        return
    for settings in draws(space, 2):
        section = settings_from({f"rcnn.{key}": value for key, value in settings.items()}).as_json()["rcnn"]
        assert all(value is None or section[key] == value for key, value in settings.items())


@pytest.mark.parametrize(("metric", "sign"), [(AP, -1), (RMSE, 1)])
def test_the_sampler_homes_in_whichever_way_the_metric_points(space_of, metric, sign):
    space = space_of("dropout = { low = 0, high = 0.99 }")
    trials = []
    for number in range(1, 26):
        settings = next(proposals(space, metric, trials, 0, number))
        value = sign * abs(settings["dropout"] - 0.8)
        trials.append(Trial(number=number, settings=settings, state="complete", value=value))
    # Random draws would be 0.34 away on average.
    assert sum(abs(trial.value) for trial in trials[-10:]) / 10 < 0.17
