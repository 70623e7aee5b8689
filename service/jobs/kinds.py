"""The one list of the kinds of job, in the order of their routes."""

from typing import Any

from service.jobs.bootstrap import BOOTSTRAP
from service.jobs.evaluate import EVALUATE
from service.jobs.kind import Kind
from service.jobs.predict import PREDICT
from service.jobs.train import COMPARE, TRAIN, TUNE
from service.jobs.traits import TRAITS

KINDS: dict[str, Kind[Any, Any]] = {
    kind.name: kind for kind in (TRAIN, COMPARE, TUNE, EVALUATE, PREDICT, BOOTSTRAP, TRAITS)
}
