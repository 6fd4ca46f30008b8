import asyncio

import pytest
import qasync

from tests.models import fixtures
from tests.ui.driver import Driver
from ui.collector import collect_on_this_thread

user, hub = fixtures.user, fixtures.hub


@pytest.fixture(scope="session")
def loop(qapp):
    """pytest-qt spins Qt's own loop, which carries asyncio's along."""
    qapp.setQuitOnLastWindowClosed(False)
    collect_on_this_thread(qapp)
    loop = qasync.QEventLoop(qapp, already_running=True)
    yield loop
    loop.stop()
    loop.close()
    asyncio.events._set_running_loop(None)


@pytest.fixture
def empty(loop, qtbot, caplog, user):
    """A window without a model."""
    driver = Driver(qtbot)
    yield driver
    driver.close()
    assert [record.exc_text or record.msg for record in caplog.get_records("call")] == []


@pytest.fixture
def app(empty, sample_path):
    empty.open(sample_path)
    empty.set(temperature=0)
    return empty
