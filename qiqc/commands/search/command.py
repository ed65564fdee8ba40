"""Turn a request into the models and spaces to search, search each, and write the config."""

import contextlib
import sys
from pathlib import Path

from qiqc.commands.last import inputs_of, read_last
from qiqc.commands.request import SHORT_FORMS, Request
from qiqc.commands.search.config_file import check_replaceable, write_config
from qiqc.commands.search.results import ModelResult, SearchResult
from qiqc.core.cache import Cache
from qiqc.core.config import Dotted
from qiqc.core.errors import QiqcError
from qiqc.core.files import check_outputs, no_more_readable_than
from qiqc.core.progress import log
from qiqc.data.vectors.sources import CHECKPOINT_PREFIX
from qiqc.models.kinds import kind_of, settings_from
from qiqc.models.lineup import Lineup
from qiqc.pipeline.ensemble import Resources
from qiqc.pipeline.members import part_of_the_time
from qiqc.pipeline.pipeline import Pipeline
from qiqc.pipeline.search.searcher import Searcher
from qiqc.pipeline.search.space import Space, built_in_file, read_space, unfixed
from qiqc.stages.artifacts.prepared import Dataset

USUAL_TRIALS = 20
TIME_BUDGET = SHORT_FORMS["time_budget"]


def search(
    own: Request,
    work: Path,
    out: Path,
    *,
    trials: int | None = None,
    space_file: Path | None = None,
    resources: Resources | None = None,
) -> SearchResult:
    """Search the settings of each model that the request names, or of the one that leads the default.

    Args:
        own: The command's options. Its time budget is the search's, and no part of what is trained.
        work: The folder of artifacts.
        out: The config file to write.
        trials: How many each model gets besides the defaults, those of earlier commands included.
        space_file: What to try, in place of the built-in spaces.
        resources: Where to train.
    """
    resources = resources or Resources()
    if trials is not None and trials < 1:
        raise QiqcError(f"--trials {trials}: give 1 or more.")
    budget = settings_from({TIME_BUDGET: own.flags.get(TIME_BUDGET)}).train.time_budget
    deadline = resources.started + budget if budget else None
    count = trials or (None if budget else USUAL_TRIALS)

    cache = Cache(work)
    with cache.in_use():
        request = _with_data(own.replace(flags=_without(own.flags, TIME_BUDGET)), cache)
        pipeline = Pipeline(cache, inputs_of(cache, request), request.settings(), resources)
        tables = pipeline.inputs.tables().values()
        check_outputs({"--out": out}, [*tables, *request.other_files(), *filter(None, [space_file])])
        check_replaceable(out)
        named = request.dotted()

        with no_more_readable_than(tables):
            dataset = Dataset(pipeline.prepare().path)
            dataset.task.check(pipeline.settings.threshold)
            lineup = pipeline.choose_lineup(dataset)
            models = list(dict.fromkeys(pipeline.settings.train.models or lineup.models[:1]))
            spaces, notices = _spaces(models, space_file, named)
            if len(lineup.models) > 1 and not pipeline.settings.train.models:
                notices.append(f"The default blends {' + '.join(lineup.models)}. Only {models[0]} was searched.")
            searcher = Searcher(pipeline, dataset, lineup)
            found = _search_each(searcher, spaces, count, deadline)
            result = SearchResult(
                out=out,
                metric=searcher.metric.name,
                set_aside=searcher.aside,
                models=found,
                notices=notices + _unfinished(found, count),
                next_command=_next_command(request, lineup, found, out),
            )
            every = pipeline.settings.dotted(*pipeline.settings.sections())
            write_config(result, {key: value for key, value in every.items() if named.get(key) is not None})
    return result


def _without(flags: Dotted, dropped: str) -> Dotted:
    return {key: value for key, value in flags.items() if key != dropped}


def _with_data(own: Request, cache: Cache) -> Request:
    """A search that names its data stands alone, so that no forgotten --epochs is taken for fixed."""
    last = None if own.demo or {"data", "train"} & own.paths.keys() else read_last(cache)
    request = own.after(last.request) if last else own
    if request != own:
        log.info("Continuing with %s", request)
    return request


def _spaces(models: list[str], file: Path | None, named: Dotted) -> tuple[dict[str, Space], list[str]]:
    """The space of each model that has something to search, and notices of what is left out."""
    spaces = {}
    notices = []
    for model in models:
        given = read_space(file or built_in_file(model), model, models)
        space = unfixed(given, model, named)
        if fixed := [key for key in given if key not in space]:
            notices.append(f"You set these, so they are not searched for {model}: {', '.join(fixed)}.")
        if not given:
            notices.append(f"{file} has no keys for {model}.")
        if space:
            spaces[model] = space
    if not spaces:
        raise QiqcError(f"There is nothing to search. {' '.join(notices)} Set less, or give another --space.")
    return spaces, notices


def _search_each(
    searcher: Searcher, spaces: dict[str, Space], count: int | None, deadline: float | None
) -> list[ModelResult]:
    resources = searcher.pipeline.resources
    # A model that trains in a moment gains less from a process than starting one costs, unless the user asks.
    worth_processes = resources.jobs or any(kind_of(model).iterative for model in spaces)
    most_trials = 1 + count if count else sys.maxsize
    found = []
    # Trials that run side by side end in no fixed order, which changes the next ones. So cores are used only if asked.
    with contextlib.closing(resources.open_workers(most_trials if worth_processes else 1, cpu_jobs=1)) as workers:
        for done, (model, space) in enumerate(spaces.items()):
            log.info("search %s: %s, by %s", model, ", ".join(space), searcher.metric.title)
            its_deadline = part_of_the_time(deadline, 1 / (len(spaces) - done))
            finding = searcher.search(model, space, workers, count, its_deadline)
            found.append(ModelResult.of(finding, searcher.metric))
    return found


def _unfinished(found: list[ModelResult], count: int | None) -> list[str]:
    notices = []
    for each in found:
        tried = len(each.trials) - 1
        if each.used_up:
            notices.append(f"Every choice in the space of {each.model} has been tried.")
        elif tried < (count or 1):
            notices.append(
                f"The time ran out after {tried} trial(s) of {each.model}. A longer search goes on from there."
            )
    return notices


def _next_command(request: Request, lineup: Lineup, found: list[ModelResult], out: Path) -> str:
    vectors = request.vectors
    changes_word_network = any(each.verdict == "better" and kind_of(each.model).reads == "vectors" for each in found)
    if lineup.automatic and lineup.derives_vectors and changes_word_network and not vectors:
        # Once such a network has settings, the default no longer chooses its vectors, so they must be named.
        vectors = [f"{CHECKPOINT_PREFIX}{lineup.checkpoint}"]
    return f"qiqc run {Request(paths=request.paths, vectors=vectors, demo=request.demo, config=str(out))}"
