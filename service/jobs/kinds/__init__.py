"""The one list of the kinds of job, in the order of their routes."""

from typing import Any

from service.jobs.base import Kind
from service.jobs.kinds.bootstrap import BOOTSTRAP
from service.jobs.kinds.evaluate import EVALUATE
from service.jobs.kinds.predict import PREDICT
from service.jobs.kinds.train import COMPARE, TRAIN, TUNE
from service.jobs.kinds.traits import TRAITS

KINDS: dict[str, Kind[Any, Any]] = {
    kind.name: kind for kind in (TRAIN, COMPARE, TUNE, EVALUATE, PREDICT, BOOTSTRAP, TRAITS)
}
