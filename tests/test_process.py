import os
import time
from itertools import count, islice

import pytest

from anchorkit.process import ordered_map, usable_cpus, usable_memory
from tests.helpers import write


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({}, 16),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu.max": "250000 100000"}, 3),
        ({"a/cpu.max": "100000 100000", "a/b/cpu.max": "400000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_a_containers_quota_limits_the_threads(tmp_path, monkeypatch, files, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    write(tmp_path / "proc/self/cgroup", "0::/a/b\n")
    for name, text in files.items():
        write(tmp_path / "sys/fs/cgroup" / name, text)
    assert usable_cpus(tmp_path) == cpus


@pytest.mark.parametrize("name", ["a/memory.max", "memory/memory.limit_in_bytes"])
def test_a_containers_limit_bounds_the_memory(tmp_path, name):
    write(tmp_path / "proc/self/cgroup", "0::/a/b\n")
    write(tmp_path / "sys/fs/cgroup/a/b/memory.max", "max\n")
    assert usable_memory(tmp_path) > 10**8
    write(tmp_path / "sys/fs/cgroup" / name, "5000\n")
    assert usable_memory(tmp_path) == 5000


def test_work_keeps_its_order_and_takes_few_items_ahead():
    numbers = count()
    results = ordered_map(lambda number: time.sleep(0.002 * (number % 3)) or number, numbers, 3)
    assert list(islice(results, 20)) == list(range(20))
    assert next(numbers) <= 27


@pytest.mark.parametrize("fails", ["items", "work"])
def test_results_before_a_failure_still_come(fails):
    items = (1 // (3 - number) * 0 + number if fails == "items" else number for number in range(99))
    results = ordered_map(lambda number: 6 // (3 - number), items, 2)
    assert [next(results) for _ in range(3)] == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)
