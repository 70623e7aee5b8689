"""The figures for Prometheus."""

from dataclasses import dataclass
from typing import get_args

from prometheus_client import PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from service.jobs.kinds import KINDS
from service.store.database import Database
from service.store.tables import BlobRow, JobRow, Status, WorkerRow, now
from service.web.observer import LATENCY, REQUESTS


def read_gauges(db: Database) -> list[Metric]:
    """What the database knows, which is the same from every API process."""
    whole = JobRow.parent.is_(None)
    groups = select(JobRow.kind, JobRow.status, func.count()).where(whole)
    queue = select(func.count(), func.min(JobRow.created_at)).where(
        JobRow.status == "queued", whole
    )
    with db.read() as session:
        counts = {(k, s): n for k, s, n in session.execute(groups.group_by("kind", "status"))}
        depth, oldest = session.execute(queue).one()
        beats = session.execute(select(WorkerRow.seen_at, WorkerRow.timeout)).all()
        stored = session.scalar(select(func.sum(BlobRow.size))) or 0
    jobs = GaugeMetricFamily("fityard_jobs", "Jobs that are stored.", labels=["kind", "status"])
    for kind in KINDS:
        for status in get_args(Status):
            jobs.add_metric([kind, status], counts.get((kind, status), 0))
    workers = sum(bool(at and (now() - at).total_seconds() < timeout) for at, timeout in beats)
    waited = (now() - oldest).total_seconds() if oldest else 0
    return [
        jobs,
        GaugeMetricFamily("fityard_queue_depth", "Jobs that wait for a worker.", depth),
        GaugeMetricFamily("fityard_queue_oldest_seconds", "The oldest such job's age.", waited),
        GaugeMetricFamily("fityard_workers", "Worker processes that are alive.", workers),
        GaugeMetricFamily("fityard_stored_bytes", "The size of datasets and models.", int(stored)),
    ]


def exposition(gauges: list[Metric] | None) -> bytes:
    up = GaugeMetricFamily("fityard_database_up", "1 if the database answers.", gauges is not None)
    own = [*REQUESTS.collect(), *LATENCY.collect(), *PROCESS_COLLECTOR.collect()]
    return generate_latest(_Given([*own, up, *(gauges or [])]))


@dataclass
class _Given(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics
