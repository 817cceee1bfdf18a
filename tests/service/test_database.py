from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest
from alembic import command
from sqlalchemy import text, update
from sqlalchemy.exc import OperationalError

from shiftwatch_backend.config import Config
from shiftwatch_backend.database.migrate import alembic_config
from shiftwatch_backend.errors import CannotStart
from shiftwatch_backend.monitors.lookup import monitor_named
from shiftwatch_backend.monitors.tables import Monitor
from shiftwatch_backend.opening import open_service, require_own_folder
from shiftwatch_backend.periodic import Duty


@pytest.fixture
def opened(tmp_path, database_url):
    with closing(open_service(Config(data_dir=tmp_path, database_url=database_url))) as service:
        yield service


def test_migrations_give_the_schema_that_the_tables_describe(opened):
    with opened.reading() as session:
        command.check(alembic_config(session.connection()))


def test_older_program_refuses_a_newer_database(opened):
    with opened.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(CannotStart, match="9999, from a newer Shiftwatch"):
        open_service(opened.config)


@pytest.mark.parametrize("one_moment", [False, True])
def test_a_reading_session_cannot_write(opened, one_moment):
    with opened.reading(one_moment=one_moment) as session, pytest.raises(RuntimeError):
        session.execute(update(Monitor).values(version=1))


def test_two_writers_lose_no_increment_and_times_keep_their_zone(opened):
    created = datetime(2024, 1, 1, 12, tzinfo=timezone(timedelta(hours=9)))
    with opened.writing() as session:
        session.add(Monitor(name="m", created_at=created))

    def increment(service):
        for _ in range(25):
            with service.writing() as session:
                monitor_named(session, "m", lock=True).version += 1

    with closing(open_service(opened.config)) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, [opened, other] * 2))
    with opened.reading() as session:
        monitor = monitor_named(session, "m")
    assert (monitor.version, monitor.created_at) == (100, created)


def test_writer_that_stalls_loses_its_lock_and_is_told_to_try_again(tmp_path, postgres):
    config = Config(data_dir=tmp_path, database_url=postgres.new_database(), lease_seconds=1)
    with closing(open_service(config)) as service:
        with service.writing() as session:
            session.add(Monitor(name="m"))

        def stall():
            with service.writing() as stalled:
                monitor_named(stalled, "m", lock=True).version = 1
                with service.writing() as other:
                    monitor_named(other, "m", lock=True).version = 2

        with pytest.raises(OperationalError):
            stall()
        with service.reading() as session:
            assert monitor_named(session, "m").version == 2


def test_process_with_another_data_folder_is_refused(bench, tmp_path_factory):
    bench.monitor()
    require_own_folder(bench.service)
    url = str(bench.service.database.engine.url)
    config = Config(data_dir=tmp_path_factory.mktemp("unmounted"), database_url=url)
    with closing(open_service(config)) as astray, pytest.raises(CannotStart, match="DATA_DIR"):
        require_own_folder(astray)


def test_one_process_at_a_time_does_the_periodic_work(opened):
    first, second = Duty(opened), Duty(opened)
    for duty in (first, second, first):
        duty.renew()
    assert (first.held, second.held) == (True, False)
    first.release()
    second.renew()
    assert second.held


def test_an_export_streams_its_rows_from_either_database(each_bench):
    assert each_bench.api.get("/api/alarms.csv").text.startswith('"id"')
