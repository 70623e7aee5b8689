import io
import random
from datetime import timedelta
from threading import Timer

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select, text, update
from sqlalchemy.exc import OperationalError

from service.engine import attempts
from service.errors import CannotStart, Conflict
from service.store import blobs
from service.store.database import Database
from service.store.migrate import migrate
from service.store.tables import Base, BlobRow, ChunkRow, DatasetRow, JobRow, now

CONTENT = random.Random(0).randbytes(9 * blobs.CHUNK + 17)


def count(db, table):
    with db.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def store(db, content):
    with blobs.storing(db, content) as (session, blob):
        session.add(DatasetRow(id="ds_1", name="x", blob=blob, card={}))
    return blob


def test_the_migrations_build_the_tables_that_the_code_declares(db):
    migrate(db)
    migrate(db)
    ours = {"include_name": lambda name, kind, _: kind != "table" or name in Base.metadata.tables}
    with db.engine.connect() as connection:
        assert (
            compare_metadata(MigrationContext.configure(connection, opts=ours), Base.metadata) == []
        )
        if db.is_sqlite:
            assert connection.scalar(text("PRAGMA journal_mode")) == "wal"
            assert connection.scalar(text("PRAGMA auto_vacuum")) == 2


def test_a_database_from_a_newer_release_is_refused(db):
    migrate(db)
    with db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CannotStart, match="newer release"):
        migrate(db)


def test_a_blob_reads_as_a_file_does(db):
    migrate(db)
    stored, twin = blobs.open_blob(db, store(db, CONTENT)), io.BytesIO(CONTENT)
    assert stored.read() == twin.read()
    rng = random.Random(0)
    for _ in range(30):
        back, size = rng.randrange(len(CONTENT)), rng.choice([1, 5000, 2 * blobs.CHUNK])
        assert stored.seek(-back, io.SEEK_END) == twin.seek(-back, io.SEEK_END)
        assert stored.read(size) == twin.read(size)


def test_a_blob_whose_row_fails_leaves_nothing(db):
    migrate(db)
    with pytest.raises(ZeroDivisionError), blobs.storing(db, CONTENT):
        raise ZeroDivisionError
    assert count(db, BlobRow) == count(db, ChunkRow) == 0


def test_the_sweep_takes_only_abandoned_blobs(db):
    migrate(db)
    used = store(db, b"kept")
    with db.write() as session:
        session.add(BlobRow(id="blob_abandoned", size=1, touched_at=now()))
        session.flush()
        session.add(ChunkRow(blob="blob_abandoned", number=0, data=b"x"))
        session.execute(update(BlobRow).values(touched_at=now() - timedelta(hours=1)))
        session.add(BlobRow(id="blob_in_progress", size=1, touched_at=now()))
    blobs.sweep(db)
    with db.read() as session:
        assert set(session.scalars(select(BlobRow.id))) == {used, "blob_in_progress"}
    assert count(db, ChunkRow) == 1


def test_only_the_latest_attempt_can_store_a_result(db):
    migrate(db)
    with db.write() as session:
        session.add(JobRow(id="job_1", kind="x", dataset="", request={}, plan={}, time_limit=1))
    (stale, _), (latest, _) = (attempts.begin(db, "job_1", 5, "") for _ in range(2))

    def finish(attempt):
        with blobs.storing(db, b"model") as (session, _):
            attempt.succeed(session, {"by": attempt.number})

    with pytest.raises(Conflict):
        finish(stale)
    finish(latest)
    with pytest.raises(Conflict):
        finish(latest)
    assert (db.get(JobRow, "job_1").outcome, count(db, BlobRow)) == ({"by": 2}, 1)
    assert attempts.begin(db, "job_1", 5, "") is None


def test_only_a_patient_connection_outwaits_a_database_that_is_away(tmp_path):
    url, one = f"sqlite:///{tmp_path}/later/f.db", select(1)
    with pytest.raises(OperationalError):
        Database(url).scalar(one)
    Timer(0.1, (tmp_path / "later").mkdir).start()
    patient = Database(url, patience=60)
    assert patient.scalar(one) == 1
    patient.engine.dispose()
