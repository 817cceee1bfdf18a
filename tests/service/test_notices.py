"""A verdict wakes the uploads that wait for it, in whichever process they wait."""

import threading

from shiftwatch_backend.batches import notices
from tests.support.waiting import wait_until


def told(service, heard):
    with service.writing() as session:
        notices.announce(session)
    return heard.wait(0.05)


def test_a_committed_verdict_is_told_also_after_the_connection_was_lost(each_bench):
    service, heard = each_bench.service, threading.Event()
    service.on_change.append(heard.set)
    with notices.heard(service):
        wait_until(lambda: told(service, heard), "a notice")
        if not service.database.is_sqlite:
            with service.writing() as session:
                ended = session.connection().exec_driver_sql(
                    "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
                    "WHERE datname = current_database() AND starts_with(query, 'LISTEN')"
                )
                assert ended.scalars().all() == [True]
        heard.clear()
        wait_until(lambda: told(service, heard), "another notice")
