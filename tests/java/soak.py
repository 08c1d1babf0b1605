"""The long forms of `test_guest.py` and of the services' tests, for `make soak`."""

import os
import random
import re
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import embedding
import pytest
from hosting import ENDINGS, assert_ends_cleanly, assert_python_ends_cleanly, assert_soak_stays_flat
from searching import ask, search_service

RUNS = 50
MINUTES = float(os.environ.get("SOAK_MINUTES", "30"))
# A heap that fills up would look like a leak.
FIXED_HEAP = "-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch"


def resident_megabytes(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) >> 10


def test_a_million_operations_stay_flat(run_java, device):
    assert_soak_stays_flat(run_java, device, 1_000_000)


def test_java_ends_cleanly_every_time(run_java, host):
    for way in islice(cycle(ENDINGS), RUNS):
        assert_ends_cleanly(run_java, host, way)


def test_python_ends_cleanly_every_time(classes, device):
    for _ in range(RUNS):
        assert_python_ends_cleanly(classes, device)


def test_the_search_service_stays_flat_over_ten_thousand_requests(classes, tmp_path):
    megabytes = []
    with search_service(classes, tmp_path, *FIXED_HEAP) as (process, port):
        for start in range(0, 12_000, 1000):
            answers = ask(port, [f"question {n} " + "and more " * (n % 20) for n in range(start, start + 1000)])
            assert {status for status, _ in answers} == {200}
            megabytes.append(resident_megabytes(process))
    print(megabytes)
    assert min(megabytes[-3:]) < megabytes[1] + 30


@pytest.mark.parametrize("provider", ["CPUExecutionProvider", "mstensor"])
def test_mixed_lengths_with_a_tenth_cancelled_stay_flat_and_right(provider, tmp_path):
    words = [
        "the",
        "old",
        "gardener",
        "repaired",
        "a",
        "broken",
        "clock",
        "before",
        "a",
        "storm",
        "reached",
        "our",
        "coast",
    ]
    chance = random.Random(0)
    texts = [" ".join(chance.choices(words, k=round(2 ** chance.uniform(0, 8)))) for _ in range(300)]
    cases = list(zip(texts, embedding.expected_embeddings(texts), strict=True))
    arguments = *FIXED_HEAP, f"-Dprovider={provider}", *embedding.build(tmp_path)
    with embedding.service(*arguments) as (process, port), ThreadPoolExecutor(2) as clients:
        end = time.monotonic() + 60 * MINUTES

        def ask_until_the_end(seed):
            chance, statuses = random.Random(seed), Counter()
            while time.monotonic() < end:
                # A short text may beat its deadline, so the count decides.
                (text, vector), is_hurried = chance.choice(cases), statuses[504] < statuses.total() / 10
                answer = embedding.request(port, "/embed", text.encode(), chance.randint(1, 3) if is_hurried else None)
                statuses[answer[0]] += 1
                if not (is_hurried and answer[0] == 504):
                    embedding.assert_embeds(answer, vector)
            return statuses

        tensors = embedding.metrics(port)["mstensor_live_tensors"]
        running, megabytes = [clients.submit(ask_until_the_end, seed) for seed in range(2)], []
        for _ in range(300):
            time.sleep(MINUTES / 5)
            megabytes.append(resident_megabytes(process))
        statuses = sum((each.result() for each in running), Counter())
        assert embedding.metrics(port)["mstensor_live_tensors"] == tensors
    early, late = statistics.median(megabytes[45:55]), statistics.median(megabytes[-10:])
    print(f"{dict(statuses)}: {early} MB after a sixth of {MINUTES:g} minutes, and {late} MB at the end")
    assert statuses[504] > 0.099 * statuses.total()
    assert late <= 1.05 * early
