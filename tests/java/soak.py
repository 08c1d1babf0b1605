"""The long forms of `test_guest.py` and `test_search_example.py`, for `make soak`."""

import re
from itertools import cycle, islice
from pathlib import Path

from hosting import ENDINGS, assert_ends_cleanly, assert_python_ends_cleanly, assert_soak_stays_flat
from searching import ask, search_service

RUNS = 50


def test_a_million_operations_stay_flat(run_java, device):
    assert_soak_stays_flat(run_java, device, 1_000_000)


def test_java_ends_cleanly_every_time(run_java, host):
    for way in islice(cycle(ENDINGS), RUNS):
        assert_ends_cleanly(run_java, host, way)


def test_python_ends_cleanly_every_time(classes, device):
    for _ in range(RUNS):
        assert_python_ends_cleanly(classes, device)


def test_the_search_service_stays_flat_over_ten_thousand_requests(classes, tmp_path):
    heap, megabytes = ("-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch"), []  # A heap that fills up would look like a leak.
    with search_service(classes, tmp_path, *heap) as (process, port):
        for start in range(0, 12_000, 1000):
            answers = ask(port, [f"question {n} " + "and more " * (n % 20) for n in range(start, start + 1000)])
            assert {status for status, _ in answers} == {200}
            status = Path(f"/proc/{process.pid}/status").read_text()
            megabytes.append(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) >> 10)
    print(megabytes)
    assert min(megabytes[-3:]) < megabytes[1] + 30
