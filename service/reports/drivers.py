"""Which features a model leans on, and how its answer follows each."""

from collections.abc import Iterator

from service.models.schemas import Model
from service.reports.blocks import Figure, first_of
from service.reports.charts import Bar, Bars

_FEATURES = 15


def driver_figures(model: Model) -> Iterator[Figure]:
    if model.importance:
        bars = [Bar(each.feature, each.value) for each in model.importance[:_FEATURES]]
        yield Figure(
            "The columns that matter",
            "How much worse." + first_of(len(bars), len(model.importance), "that matter most"),
            Bars(bars),
            wide=True,
        )
