import os
import zlib

import pytest
from random_graphs import LARGE, SMALL, check_random_graph

# `make soak` asks for more.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "1"))


@pytest.mark.parametrize("is_whole", [True, False], ids=["whole", "smooth"])
@pytest.mark.parametrize("shapes", [SMALL, LARGE], ids=["small", "large"])
def test_every_mode_agrees_with_numpy(shapes, is_whole, any_form, request):
    first = zlib.crc32(request.node.name.encode())
    count = (20 if any_form == "cpu" else 1) * (5 if shapes is SMALL else 2) * ROUNDS
    for seed in range(first, first + count):
        check_random_graph(seed, shapes, is_whole, any_form)
