"""Which settings and inputs each stage takes. Asking for a stage builds whatever is missing before it."""

import time
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from qiqc.core.cache import Cache, Entry, Recipe, code_digest, digest_of
from qiqc.core.settings import Settings
from qiqc.core.progress import log
from qiqc.data.inputs import Inputs
from qiqc.data.vectors.sources import Source, source_digest, sources_for
from qiqc.models.plan import default_models
from qiqc.pipeline.ensemble import Schedule, members_of
from qiqc.pipeline.members import Members
from qiqc.pipeline.runs import RUN_CODE
from qiqc.pipeline.workers import open_workers
from qiqc.stages.blend import blend
from qiqc.stages.embed import embed, embed_pieces
from qiqc.stages.prepare import prepare
from qiqc.stages.threshold import check_settings
from qiqc.stages.train import Member

# The source files that shape each result.
PREPARE_CODE = "stages/prepare.py tables/*.py text.py labels.py folds.py dataset.py files.py"
EMBED_CODE = "stages/embed.py vectors/*.py dataset.py text.py"
ENCODER_CODE = "checkpoint.py nn/encoder.py nn/layers.py nn/score.py nn/batches.py"


class Pipeline:
    """prepare, embed and train. `qiqc.runs.Run` takes a trained ensemble on from there."""

    def __init__(
        self,
        cache: Cache,
        inputs: Inputs,
        settings: Settings,
        jobs: int | None = None,
        cluster: str | None = None,
        started: float | None = None,
    ) -> None:
        self.cache, self.inputs, self.settings = cache, inputs, settings
        self.jobs, self.cluster, self.started = jobs, cluster, started or time.time()

    @cached_property
    def sources(self) -> list[Source]:
        return sources_for(self.inputs.vectors, self.inputs.folder, self.settings)

    @cached_property
    def prepared(self) -> Entry:
        tables = self.inputs.tables()
        digests = {name: self.cache.digest(path) for name, path in tables.items()}
        shaping = self.settings.dotted("data", "text", "split")
        recipe = Recipe("prepare", "prepare", shaping, digests, code_digest(PREPARE_CODE))
        return self.cache.fetch(recipe, partial(prepare, tables, self.settings))

    @cached_property
    def embedded(self) -> Entry:
        sources, settings = self.sources, self.settings.vectors
        shaping: dict[str, Any] = {"vectors.dim": settings.dim}
        if sources:
            shaping = {
                "vectors.weights": [source.weight for source in sources],
                "vectors.combine": settings.combine,
                "vectors.own_dim": settings.own_dim,
            }
        # Only the tokens matter, so new folds or labels do not read the vectors again.
        files = self.prepared.manifest["files"]
        inputs = {"vocabulary": digest_of([files["words.json"], files["tokens.npy"], files["offsets.npy"]])}
        inputs |= {f"vectors {i + 1}": source_digest(source, self.cache.digest) for i, source in enumerate(sources)}
        code = code_digest(f"{EMBED_CODE} {ENCODER_CODE}" if any(not source.path for source in sources) else EMBED_CODE)
        recipe = Recipe("embed", "embed", shaping, inputs, code)
        return self.cache.fetch(recipe, partial(embed, self.prepared.path, sources, settings))

    @cached_property
    def pieces(self) -> Entry:
        name = self.settings.encoder.checkpoint
        inputs = {"prepare": self.prepared.digest, "checkpoint": source_digest(Source(name, None), self.cache.digest)}
        recipe = Recipe("embed", "embed encoder", {}, inputs, code_digest("stages/embed.py checkpoint.py"))
        return self.cache.fetch(recipe, partial(embed_pieces, self.prepared.path, name))

    @property
    def models(self) -> tuple[str, ...]:
        return self.settings.train.models or default_models(self.prepared.summary["rows"]["train"])

    @cached_property
    def embeddings(self) -> dict[str, Entry]:
        """What each network among the models and their teacher reads."""
        networks = [model for model in self.models if model != "linear"]
        if networks and self.settings.train.teacher:
            networks.append(self.settings.train.teacher)
        return {model: self.pieces if model == "encoder" else self.embedded for model in networks}

    @cached_property
    def members(self) -> Members:
        return Members(self.cache, self.settings, self.prepared, self.embeddings)

    @cached_property
    def trained(self) -> Entry:
        summary = self.prepared.summary
        check_settings(self.settings.threshold, len(summary["classes"]))  # before hours of training, not after
        members = members_of(self.models, summary["folds"], self.settings.train)
        recipes = {member: self.members.recipe(member) for member in members}

        def build(entries: list[Entry], out: Path) -> dict[str, Any]:
            return blend(self.prepared.path, entries, out) | self.provenance()

        def recipe(settings: dict[str, Any], digests: list[str]) -> Recipe:
            inputs = {"prepare": self.prepared.digest, "members": digest_of(digests)}
            return Recipe("train", "blend", settings, inputs, code_digest(RUN_CODE))

        if budget := self.settings.train.time_budget:
            # How many members fit depends on the day, so the ensemble is known by what was asked for.
            asked = recipe({"train.time_budget": budget}, [recipe.key for recipe in recipes.values()])
            kept = self.cache.open(asked.stage, asked.key)
            if kept and all(self.cache.find("member", digest) for digest in kept.summary["members"]):
                return kept
            entries = self.train_members(recipes)
            asked = recipe(asked.settings, [entry.digest for entry in entries]) if kept else asked
            return self.cache.fetch(asked, partial(build, entries))
        entries = self.train_members(recipes)
        return self.cache.fetch(recipe({}, [entry.digest for entry in entries]), partial(build, entries))

    def provenance(self) -> dict[str, Any]:
        """What a run needs in order to be compared, exported and reported on by its name alone."""
        uses_words = any(model != "encoder" for model in self.embeddings)
        return {
            "prepared": self.prepared.digest,
            "embedded": {model: entry.digest for model, entry in self.embeddings.items()},
            "settings": self.settings.model_dump(),
            "tables": {name: str(path.absolute()) for name, path in self.inputs.tables().items()},
            "sources": [source.as_json() for source in self.sources] if uses_words else [],
        }

    def train_members(self, recipes: dict[Member, Recipe]) -> list[Entry]:
        cached = {
            member: entry for member, recipe in recipes.items() if (entry := self.cache.open("member", recipe.key))
        }
        missing = [member for member in recipes if member not in cached]
        if not missing:
            return list(cached.values())
        deadline = None
        if budget := self.settings.train.time_budget:
            deadline = self.started + 0.98 * budget - 3 - 1e-5 * self.members.texts  # time to blend, tune and write
            if deadline < time.time():
                log.warning("time budget: preparing the data used it up, so training is as short as it can be")
        with open_workers(self.jobs, self.cluster, sum(member.model != "linear" for member in missing)) as workers:
            train = partial(self.members.train, workers)
            return Schedule(list(recipes), cached, train, workers.slots, deadline).run(workers.close)
