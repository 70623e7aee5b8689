"""How many rows one request may hold."""

from fastapi import Request

from core.answers import Asking
from core.errors import TooLarge
from service.models.cache import Served
from service.settings import Settings


def most_rows(served: Served, settings: Settings) -> int:
    shape = served.predictor.schema.shape
    by_cells = settings.max_predict_cells // (shape.inputs + shape.outputs)
    return min(settings.max_predict_rows, by_cells)


def admit(request: Request, served: Served, rows: int, asking: Asking) -> None:
    """Refuse more rows than one request may hold, and options that the model cannot honour."""
    if rows > (most := most_rows(served, request.scope["state"]["settings"])):
        raise TooLarge(
            "too_many_rows",
            f"This model takes {most:,} rows in one request, and there are {rows:,} or more. "
            "FITYARD_MAX_PREDICT_ROWS and FITYARD_MAX_PREDICT_CELLS set that limit; a `predict` "
            "job takes any number.",
        )
    served.predictor.check(asking)
    explainer = served.predictor.explainer
    if asking.explain and explainer and rows > explainer.most_rows:
        raise TooLarge(
            "too_many_rows",
            f"This model explains {explainer.most_rows:,} rows in one request, and there are "
            f"{rows:,}. Send fewer at a time, or use a `predict` job.",
        )
