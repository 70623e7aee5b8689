"""Categories, in which a missing mark may be a label after all."""

import re

import pyarrow.compute as pc

from core.data.spelling import Spelling, without_marks
from service.tables.inference.column import Typed
from service.tables.inference.distinct import Distinct

# Namibia among countries, sodium among metals, Nauruan among languages.
_CODE_SHAPES = {"NA": "^[A-Z]{2}$", "Na": "^[A-Z][a-z]$", "na": "^[a-z]{2}$"}
_CODE_OR_REGION = re.compile("[A-Z]{2}|EMEA|APAC|LATAM")


def as_labels(cells: Distinct) -> Typed:
    column, marks, notices = cells.column, cells.column.marks, []
    if column.options.missing is None and cells.present.null_count:
        written = set(cells.text.filter(cells.present.is_null()).to_pylist())
        labels = {mark.lower() for mark in written} if column.declared else set()
        for na in written & _CODE_SHAPES.keys():
            alike = pc.match_substring_regex(cells.words, _CODE_SHAPES[na]).true_count
            if 2 * alike > len(cells.words):
                labels.add("na")
            elif na == "NA" and not labels and _may_hold_na(cells.sample):
                message = "has NA, read as missing. If it is a code, pass missing= (left empty)."
                notices.append(column.notice("na_may_be_a_code", message))
        marks = tuple(mark for mark in marks if mark not in labels)
    values = cells.present if marks == column.marks else without_marks(cells.text, marks)
    typed = cells.read(Spelling(type="category", missing=marks), values)
    typed.notices += notices
    return typed


def _may_hold_na(sample: list[str]) -> bool:
    """Whether NA would be at home among these labels, as North America is beside EU or EMEA."""
    return "YES" not in sample and any(map(_CODE_OR_REGION.fullmatch, sample))
