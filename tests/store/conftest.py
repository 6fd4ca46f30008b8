from contextlib import closing

import pytest

from app.store.store import Store


@pytest.fixture
def store(home):
    with closing(Store.open(home, writing=True)) as store:
        yield store
