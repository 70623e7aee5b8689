"""The report of a `traits` job."""

from core.errors import Notice
from core.studies.results import LearnerTraits, TraitName, Traits
from service.reports.blocks import Cell, Facts, Figure, Page, Source, Table
from service.reports.charts import Bar, Bars
from service.wording import counted, number, quoted
from service.wording.comparisons import traits_verdict
from service.wording.meanings import MEANINGS

_NAMES: dict[TraitName, str] = {
    "predictive_power": "Predicts well",
    "mixed_types": "Copes with numbers as categories",
    "missing_values": "Copes with missing values",
    "outliers": "Shrugs off outliers",
    "monotone_transforms": "Is unmoved by a stretched scale",
    "irrelevant_inputs": "Ignores useless columns",
    "linear_combinations": "Finds sums of columns",
    "scalability": "Scales to more rows",
    "interpretability": "Is small enough to read",
}
_MARKS = {
    "good": Cell("▲ good", style="good"),
    "fair": Cell("◆ fair", style="unsure"),
    "poor": Cell("▼ poor", style="bad"),
    None: Cell("not rated", style="soft"),
}


def traits_page(result: Traits, warnings: list[Notice], source: Source) -> Page:
    measured = [each for each in result.learners if not each.error]
    failed = {each.name: each.error for each in result.learners if each.error}
    failures = Figure("Could not be fitted", "", Facts(failed), wide=True)
    return Page(
        "Traits report",
        f"How learners cope with predicting {quoted(result.target)}",
        source.about(counted(result.rows, "row"), counted(len(result.learners), "learner")),
        traits_verdict(result, warnings),
        warnings,
        {
            "At a glance": [_ratings(measured)] * bool(measured) + [failures] * bool(failed),
            "Trait by trait": [_trait(result, measured, key) for key in _NAMES if measured],
        },
    )


def _ratings(learners: list[LearnerTraits]) -> Figure:
    return Figure(
        "The traits",
        "Each learner was measured on this table, and again after the table was spoiled in one "
        "way at a time. “Good” means that it lost little. The ratings hold for this table only.",
        Table(
            ["Trait", *(each.name for each in learners)],
            [
                [name, *(_MARKS[each.traits[key].rating] for each in learners)]
                for key, name in _NAMES.items()
            ],
            "ratings",
        ),
        wide=True,
    )


def _trait(result: Traits, learners: list[LearnerTraits], key: TraitName) -> Figure:
    meaning = MEANINGS[result.metric]
    written, guide, reading = meaning.written, None, "Further left is better."
    if key in ("scalability", "interpretability"):
        written = number
    else:
        power = key == "predictive_power"
        guide = result.baseline if power else 0
        side = "right" if result.higher_is_better else "left"
        reading = (
            f"That is the {meaning.name}, so further {side} is better; the dashed line is "
            f"{'guessing' if power else 'no change'}."
        )
    bars = [
        Bar(each.name, it.value, it.low, it.high, written(it.value), it.summary)
        for each in learners
        for it in [each.traits[key]]
    ]
    return Figure(
        _NAMES[key], f"{result.measures[key]} {reading}", Bars(bars, dots=True, guide=guide), True
    )
