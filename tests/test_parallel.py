import threading

import pytest

from tbbridge.parallel import map_ahead


@pytest.mark.parametrize("count", [0, 2, 3, 20])
def test_map_ahead_keeps_the_order_and_starts_threads_with_the_third_item(count):
    results = map_ahead(lambda item: (item, threading.get_ident()), range(count))
    assert [(item, thread != threading.get_ident()) for item, thread in results] == [(n, n >= 2) for n in range(count)]


def test_a_failure_on_a_thread_reaches_the_caller_and_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(map_ahead(lambda item: 1 / (5 - item), range(9)))
    assert set(threading.enumerate()) <= before
