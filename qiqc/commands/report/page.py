"""Put the page together and write it. Jinja escapes everything, so the user's text stays text."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from qiqc.commands.report.blocks import Section, count
from qiqc.commands.report.facts import Heading, ScoredRows, Training
from qiqc.commands.report.layouts import layout_of
from qiqc.commands.report.sections import headline, slices
from qiqc.commands.report.sections.training import learning, settings_and_timings, word_vectors
from qiqc.core.files import replacing
from qiqc.core.version import VERSION


def write_page(
    out: Path,
    heading: Heading,
    scored: ScoredRows,
    training: Training | None = None,
    terms: list[str] | None = None,
    first_sections: Sequence[Section] = (),
) -> None:
    """Write one HTML file that needs no other, and no network.

    Args:
        out: The file.
        heading: What the top of the page says.
        scored: The rows to report on.
        training: How the model was made, if that is known.
        terms: The user's terms, to report on the texts that mention each.
        first_sections: The caller's own, which come straight after the scores.
    """
    page = _template().render(
        heading=heading,
        rule=scored.task.describe_rule(scored.rule, scored.scores),
        warnings=[*headline.useless_warning(scored), *heading.warnings],
        cards=headline.cards(scored),
        sections=[*first_sections, *filter(None, _sections(scored, training, terms))],
        version=VERSION,
    )
    with replacing(out) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _sections(scored: ScoredRows, training: Training | None, terms: list[str] | None) -> Iterator[Section | None]:
    layout = layout_of(scored.task)
    for section in layout.sections:
        yield section(scored)

    calibration = layout.calibration(scored) if layout.calibration else None
    blocks = filter(None, [slices.by_length(scored), slices.by_fold(scored), calibration])
    yield Section("Where the errors are", "", list(blocks))
    yield layout.by_term(scored, terms)

    if training:
        yield learning(training, scored.task.ranking_name)
        yield word_vectors(training)
        yield settings_and_timings(training)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qiqc.commands.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = count
    return environment.get_template("page.html")
