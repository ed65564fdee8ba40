"""Bring into the cache what each model reads: word vectors, a checkpoint's pieces, or its sentence vectors."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from qiqc.core.cache import Cache, Entry, InputFiles
from qiqc.core.config import Settings
from qiqc.core.digests import digest_of
from qiqc.core.manifest import Recipe
from qiqc.data.corpus import Corpus
from qiqc.data.vectors.sources import Source
from qiqc.models.checkpoint_files import declaration_files
from qiqc.pipeline.sources import checkpoint_source, source_digest, source_files
from qiqc.stages.artifacts.embedded import EmbedSummary, PiecesSummary
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.embed import embed
from qiqc.stages.encode import encode_pieces, encode_sentences


@dataclass(frozen=True)
class Embedder:
    cache: Cache
    settings: Settings
    prepared: Entry
    dataset: Dataset

    def words(self, sources: list[Source]) -> Entry:
        vectors = self.settings.vectors
        files = InputFiles(self.cache, source_files(sources))

        def build(out: Path) -> EmbedSummary:
            summary = embed(self.dataset, sources, vectors, out)
            files.check_unchanged()
            return summary

        shaping: dict[str, object] = {"vectors.dim": vectors.dim}
        if sources:
            shaping = {
                "vectors": [source.name for source in sources],
                "vectors.weights": [source.weight for source in sources],
                "vectors.combine": vectors.combine,
                "vectors.own_dim": vectors.own_dim,
            }
        # Only the tokens matter, so new folds or labels do not read the vectors again.
        tokens = [self.prepared.manifest.files[name] for name in Corpus.FILES]
        inputs = {"vocabulary": digest_of([tokens, self.dataset.rules.as_json()])}
        inputs |= {f"vectors {number}": source_digest(source, files) for number, source in enumerate(sources, 1)}
        code = self.cache.code_digest(embed)
        return self.cache.fetch(Recipe(stage="embed", title="embed", settings=shaping, inputs=inputs, code=code), build)

    def pieces(self, checkpoint: str) -> Entry:
        source = checkpoint_source(checkpoint)
        declarations = declaration_files(checkpoint)
        files = InputFiles(self.cache, [*source_files([source]), *declarations])
        max_words = self.settings.text.max_len

        def build(out: Path) -> PiecesSummary:
            summary = encode_pieces(self.dataset, checkpoint, max_words, out)
            files.check_unchanged()
            return summary

        recipe = Recipe(
            stage="embed",
            title="embed encoder",
            settings={"text.max_len": max_words, "encoder.checkpoint": checkpoint},
            inputs={
                "prepare": self.prepared.digest,
                "checkpoint": source_digest(source, files),
                "declarations": digest_of([files.digests[path] for path in declarations]),
            },
            code=self.cache.code_digest(encode_pieces),
        )
        return self.cache.fetch(recipe, build)

    def sentences(self, pieces: Entry, most_rows: float) -> Entry:
        count = int(min(most_rows, len(self.dataset.labelled_rows())))
        summary = PiecesSummary.model_validate(pieces.manifest.summary)
        recipe = Recipe(
            stage="embed",
            title="embed sentences",
            settings={"rows": count},
            inputs={"prepare": self.prepared.digest, "pieces": pieces.key},
            code=self.cache.code_digest(encode_sentences),
        )
        return self.cache.fetch(recipe, partial(encode_sentences, self.dataset, summary, pieces.path, count))
