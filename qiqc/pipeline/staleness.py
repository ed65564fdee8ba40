"""Whether a trained run is still what its inputs and settings ask for. The code is left out, so an upgrade keeps it."""

from pathlib import Path

from qiqc.core.cache import InputFiles
from qiqc.core.config import Settings
from qiqc.data.inputs import Inputs
from qiqc.data.vectors.sources import find_sources
from qiqc.models.default import SMALL
from qiqc.models.kinds import kind_of
from qiqc.pipeline.runs import Run
from qiqc.pipeline.sources import checkpoint_source, source_digest, source_files, table_digest, table_files
from qiqc.stages.artifacts.embedded import PiecesSummary


def changed_tables(run: Run, tables: dict[str, Path]) -> list[Path]:
    """Those of these tables that are still there, but no longer hold what the run was trained on."""
    present = {name: path for name, path in tables.items() if path.exists()}
    files = InputFiles(run.cache, table_files(present.values()))
    return [path for name, path in present.items() if table_digest(path, files) != run.summary.table_digests.get(name)]


def trained_with(run: Run, settings: Settings) -> bool:
    """Whether the run has these settings, apart from those of the threshold."""

    def of_training(some: Settings) -> dict[str, object]:
        chosen = {key: value for key, value in some.chosen().items() if not key.startswith("threshold.")}
        return {"encoder.checkpoint": SMALL.name} | chosen  # A run in format 1 has that default written out.

    return of_training(run.settings) == of_training(settings)


def is_current(run: Run, inputs: Inputs, settings: Settings) -> bool:
    tables = inputs.tables()
    if tables.keys() != run.summary.tables.keys() or changed_tables(run, tables):
        return False
    return trained_with(run, settings) and run.is_whole() and _same_embeddings(run, inputs, settings)


def _same_embeddings(run: Run, inputs: Inputs, settings: Settings) -> bool:
    sources = find_sources(inputs.vectors, inputs.folder, settings.vectors)
    chose_for_itself = run.summary.lineup and run.summary.lineup.automatic
    if chose_for_itself and (sources or inputs.vectors) and settings.train.effort != "best":
        return False  # With these vectors, the default would now be the RCNN.
    if not any(kind_of(model).reads == "vectors" for model in run.summary.embedded):
        sources = []
    elif not (sources or inputs.vectors):
        sources = [source for source in run.summary.sources if source.checkpoint]  # derived from the run's own
    expected = list(run.summary.source_digests)
    if pieces := run.embeddings.get("pieces"):
        sources.append(checkpoint_source(PiecesSummary.model_validate(pieces.manifest.summary).checkpoint))
        expected.append(pieces.manifest.inputs["checkpoint"])
    files = InputFiles(run.cache, source_files(sources))
    return [source_digest(source, files) for source in sources] == expected
