"""What `search` reports, and its conclusion in plain words."""

from pathlib import Path
from typing import Literal

from qiqc.commands.evaluate.comparison import verdict_of
from qiqc.core.records import Record
from qiqc.pipeline.search.searcher import Finding
from qiqc.stages.set_aside import SetAsideSummary
from qiqc.tasks.metrics import Metric

Verdict = Literal["better", "unclear", "worse", "unjudged", "defaults"]
CONCLUSIONS: dict[Verdict, str] = {
    "better": "The gain is more than noise, so the winner's settings are written.",
    "unclear": "The gain is within noise: these rows cannot tell the winner from the defaults. The defaults are kept.",
    "worse": "The winner is worse on the rows set aside, so its lead was luck. The defaults are kept.",
    "unjudged": "The winner could not be judged. The defaults are kept.",
    "defaults": "No trial beat the defaults, so they are kept.",
}


class ModelResult(Finding):
    verdict: Verdict
    conclusion: str

    @classmethod
    def of(cls, finding: Finding, metric: Metric) -> "ModelResult":
        verdict: Verdict = "unjudged" if finding.failure else "defaults"
        if finding.judgement:
            verdict = verdict_of(metric, finding.judgement.interval)
        return cls(**dict(finding), verdict=verdict, conclusion=CONCLUSIONS[verdict])


class SearchResult(Record):
    out: Path
    metric: str
    set_aside: SetAsideSummary
    models: list[ModelResult]
    notices: list[str]
    next_command: str
