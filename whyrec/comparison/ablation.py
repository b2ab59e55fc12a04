"""All stored variants of one model, compared with the full variant."""

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.comparison import variant_cohorts
from whyrec.comparison.accuracy import AccuracyComparison
from whyrec.comparison.modules import compare_modules
from whyrec.comparison.stored_runs import StoredRuns
from whyrec.context import RunContext
from whyrec.errors import WhyRecError
from whyrec.models.registry import MODELS
from whyrec.progress import ProgressCallback, ignore_progress

LIST_METRICS = ("coverage", "concentration", "personalisation")


class AblationAnalysis:
    """The variants that share the data, split and settings of `context`.

    Attributes:
        table: A row per variant: the mean of each metric over its `seeds`, with its `…_spread`,
            `…_difference` from the reference, `…_margin` and `…_verdict`; then the `coverage`,
            `concentration` and `personalisation` of one seed's top-10 lists.
        cohorts: A row per variant and cohort of users: the `difference` from the reference in
            `cohort_metric`, the `margin` of its 95% interval, and a `verdict`.
        modules: The result of `compare_modules`; empty if `full` is not stored.
        reference: The variant that the others are compared with: `full`, if that is stored.
    """

    def __init__(
        self, context: RunContext, stored: StoredRuns, progress: ProgressCallback = ignore_progress
    ) -> None:
        self.context, self.variants = context, stored.find_variants(context.metadata)
        if len(self.variants) < 2:
            raise WhyRecError(
                f"No other variant of {context.title} is stored with its data, split and settings. "
                "Train them with a sweep."
            )
        self.spec, self.reference = MODELS[context.metadata.model], next(iter(self.variants))
        self.accuracy = AccuracyComparison(self.variants, stored.metadata)
        self.cohort_metric = "mae" if context.scale.is_rating else "catalogue_ndcg@10"
        runs = dict(self.variants)
        self.modules, self.full_context = pd.DataFrame(), context
        if other_seed := stored.find_other_seed(self.variants[self.reference]):
            runs[variant_cohorts.OTHER_SEED] = other_seed
        list_metrics, user_metrics = {}, {}
        # One run is open at a time, which bounds the memory.
        for index, (variant, run) in enumerate(runs.items()):

            def report_progress(fraction: float, step: str = "", index: int = index) -> None:
                progress((index + fraction) / len(runs), f"measuring {len(runs)} runs")

            report_progress(0)
            run_context = context if run.id == context.id else stored.open_context(run)
            if variant == "full":
                self.modules = compare_modules(
                    OverviewAnalysis(run_context), stored, report_progress
                )
                self.full_context = run_context
            audit = AuditAnalysis(run_context, progress=report_progress)
            list_metrics[variant] = {name: audit.metrics.get(name, np.nan) for name in LIST_METRICS}
            user_metrics[variant] = variant_cohorts.compute_user_metric(audit)
        self.audited_user_count = len(audit.users)
        self.table = pd.DataFrame(
            self._build_row(name, list_metrics[name]) for name in self.variants
        )
        self.cohorts = variant_cohorts.compare_variants_by_cohort(
            pd.DataFrame(user_metrics), audit.cohort_members, self.cohort_metric
        )

    def _build_row(self, variant: str, list_metrics: dict[str, float]) -> dict[str, object]:
        metrics, costs = self.accuracy.metrics, self.accuracy.costs
        row: dict[str, object] = {
            "variant": variant,
            "about": self.spec.variants[variant].description,
        }
        row["seeds"] = costs.at[variant, "seeds"]
        for result in metrics[metrics["run"] == variant].to_dict("records"):
            row[result["metric"]] = result["mean"]
            for statistic in ("spread", "difference", "margin", "verdict"):
                row[f"{result['metric']}_{statistic}"] = result[statistic]
        return (
            row
            | list_metrics
            | {name: costs.at[variant, name] for name in ("parameters", "seconds")}
        )
