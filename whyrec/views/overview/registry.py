"""The overview's charts by name."""

from collections.abc import Callable

from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.overview import cohorts, faithfulness, importance, interests, maps, sandbox

CHART_BUILDERS: dict[str, tuple[Callable[..., Chart | MissingChart], str | None]] = {
    "fields": (importance.build_fields_chart, "effects"),
    "values": (importance.build_values_chart, "effects"),
    "interests": (interests.build_interests_chart, None),
    "affinity": (maps.build_affinity_chart, None),
    "embeddings": (maps.build_embeddings_chart, None),
    "cohorts": (cohorts.build_cohorts_chart, "cohorts"),
    "forgetting": (faithfulness.build_forgetting_chart, "forgetting"),
    "deletion": (faithfulness.build_deletion_chart, "deletion"),
    "mechanisms": (faithfulness.build_mechanisms_chart, "mechanisms"),
    "true_effects": (sandbox.build_true_effects_chart, "true_effects"),
}
"""Name → a function of (overview, mode, *choices), and the stored table that it reads."""
