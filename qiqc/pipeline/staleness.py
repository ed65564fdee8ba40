"""Whether a trained run is still what its inputs and settings ask for. The code is left out, so an upgrade keeps it."""

from pathlib import Path

from qiqc.core.cache import InputFiles
from qiqc.core.config import Settings
from qiqc.data.inputs import Inputs
from qiqc.models.kinds import KINDS, checkpoint_of
from qiqc.pipeline.runs import Run
from qiqc.pipeline.sources import checkpoint_source, source_digest, source_files, sources_for, table_digest, table_files


def changed_tables(run: Run, tables: dict[str, Path]) -> list[Path]:
    """Those of these tables that are still there, but no longer hold what the run was trained on."""
    present = {name: path for name, path in tables.items() if path.exists()}
    files = InputFiles(run.cache, table_files(present.values()))
    return [path for name, path in present.items() if table_digest(path, files) != run.summary.table_digests.get(name)]


def trained_with(run: Run, settings: Settings) -> bool:
    """Whether the run has these settings, apart from those of the threshold."""

    def of_training(some: Settings) -> dict[str, object]:
        return {key: value for key, value in some.chosen().items() if not key.startswith("threshold.")}

    return of_training(run.settings) == of_training(settings)


def is_current(run: Run, inputs: Inputs, settings: Settings) -> bool:
    tables = inputs.tables()
    if tables.keys() != run.summary.tables.keys() or changed_tables(run, tables):
        return False
    return trained_with(run, settings) and run.is_whole() and _same_embeddings(run, inputs, settings)


def _same_embeddings(run: Run, inputs: Inputs, settings: Settings) -> bool:
    sources = []
    expected = []
    if any(KINDS[model].reads == "vectors" for model in run.summary.embedded):
        sources += sources_for(inputs, settings)
        expected += run.summary.source_digests
    for model in run.summary.models:
        if checkpoint := checkpoint_of(model, settings):
            sources.append(checkpoint_source(checkpoint))
            expected.append(run.embeddings["pieces"].manifest.inputs["checkpoint"])
    files = InputFiles(run.cache, source_files(sources))
    return [source_digest(source, files) for source in sources] == expected
