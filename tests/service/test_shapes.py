"""Lists that are long or wide, and a target that a learner cannot take."""

from operator import attrgetter

import pytest
from sqlalchemy import event, insert

from service.jobs.schemas import JobListing
from service.store import blobs
from service.store.database import Database
from service.store.migrate import migrate
from service.store.tables import DatasetRow, JobRow
from service.web.paging import Listing, page_of
from tests.service.support import refused

ID = attrgetter("id")


def test_a_page_of_wide_datasets_is_short_and_its_cursor_leads_to_the_rest(db):
    migrate(db)
    keys, card = [f"ds_{number}" for number in range(99, 59, -1)], {"columns": [0] * 200}
    with blobs.storing(db, b"x") as (session, blob):
        session.add_all(DatasetRow(id=key, name="x", blob=blob, card=card) for key in keys)
    first = page_of(db, DatasetRow, Listing(), ID)
    rest = page_of(db, DatasetRow, Listing(cursor=first.next_cursor), ID)
    assert (first.items, rest.items, rest.next_cursor) == (keys[:25], keys[25:], None)


@pytest.mark.parametrize("filters", [{}, {"status": "succeeded"}, {"dataset": "ds_1"}])
def test_a_page_of_jobs_costs_sqlite_fewer_steps_than_there_are_jobs(tmp_path, filters):
    db, steps = Database(f"sqlite:///{tmp_path}/jobs.db"), []
    migrate(db)
    job = {"kind": "train", "dataset": "ds_1", "status": "succeeded", "time_limit": 1}
    rows = [job | {"id": f"job_{n}", "request": {}, "plan": {}} for n in range(1000, 3000)]
    with db.write() as session:
        session.execute(insert(JobRow), rows)

    @event.listens_for(db.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    page = page_of(db, JobRow, JobListing(limit=2, **filters), ID, JobRow.parent.is_(None))
    db.engine.dispose()
    assert page.items == ["job_2999", "job_2998"]
    assert 0 < len(steps) < len(rows)


def test_poisson_on_a_negative_target_is_refused_at_submission(server):
    rows = "".join(f"{row % 7},{row - 1.5},{int(row > 1)}\n" for row in range(40))
    dataset = server.upload(f"x,y,w\n{rows}".encode())
    poisson = {"algorithm": "gbdt", "loss": "poisson", "members": 2}
    for learner in (poisson, {"algorithm": "bagging", "base": poisson}):
        response = server.post_job(dataset, target="y", learner=learner)
        refused(response, 422, "negative_target", "poisson", "-1.5")
    assert server.train(dataset, target="y", learner=poisson, weight="w")["rows"] == 38
