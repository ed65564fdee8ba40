"""The part of a run that `export --onnx` can write."""

from dataclasses import replace

from qiqc.core.errors import QiqcError
from qiqc.inference.model import Model
from qiqc.inference.portable import is_portable
from qiqc.pipeline.choices import Decision
from qiqc.pipeline.export import model_of
from qiqc.pipeline.runs import Run, trained_member
from qiqc.stages.blend import validation_of
from qiqc.tasks.scores import Scores


def portable_part(run: Run, decision: Decision) -> tuple[Model, Scores]:
    """The run's portable models, and their scores. If others are left out, the blend and the rule are fitted anew."""
    kept = list(filter(is_portable, run.summary.models))
    if not kept:
        raise QiqcError(
            f"--onnx needs a model that reads word pieces, and run {run.name} has only "
            f"{' + '.join(run.summary.models)}. Train one with `qiqc train --config compact`, or `--model encoder`."
        )
    whole = model_of(run, decision)
    if kept == run.summary.models:
        return whole, decision.scores

    dataset = run.dataset
    task = dataset.task
    validation = validation_of(dataset, list(map(trained_member, run.member_entries)))
    logits = {model: validation.logits[model] for model in kept}
    targets = dataset.targets[validation.rows]
    groups = dataset.groups[validation.rows]
    blend = task.fit_blend(logits, targets, decision.settings.objective)
    estimates = task.link(blend.logits(logits))
    try:
        rule = task.fit_rule(targets, estimates, decision.settings, groups)
    except QiqcError as error:
        raise QiqcError(f"--onnx can write only {' + '.join(kept)}, without the rest of the blend. {error}") from None
    scores = task.score(targets, estimates, rule, decision.settings, groups)
    members = [member for member in whole.members if member.model in kept]
    return replace(whole, members=members, blend=blend, rule=rule, scores=scores.as_json(), vocabulary=None), scores
