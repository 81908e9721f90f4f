# SPDX-License-Identifier: GPL-2.0-only
"""Runs the guests side by side. When the first of their tests is due, each guest begins on all of
its own, in a thread; pytest then collects the outcomes. So these tests can take no fixtures."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

pytest.register_assert_rewrite("places")

from places import EMULATORS, HOST  # noqa: E402

threads = {place: ThreadPoolExecutor(1) for place in EMULATORS}
outcomes = {}


def place_of(item):
    return item.callspec.params.get("place") if hasattr(item, "callspec") else None


def pytest_pyfunc_call(pyfuncitem):
    if place_of(pyfuncitem) is HOST:
        wait(outcomes.values())  # it should have the machine to itself
    if place_of(pyfuncitem) not in threads:
        return None
    if not outcomes:
        for item in pyfuncitem.session.items:
            if place_of(item) in threads and not place_of(item).obstacle():
                outcomes[item] = threads[place_of(item)].submit(item.obj, **item.callspec.params)
    outcomes[pyfuncitem].result()
    return True


def pytest_sessionfinish():
    for place, thread in threads.items():
        thread.shutdown(wait=False, cancel_futures=True)
        place.close()
