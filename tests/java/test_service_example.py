"""The example service, over HTTP on the loopback address."""

import socket
from concurrent.futures import ThreadPoolExecutor

from embedding import assert_embeds, build, expected_embeddings, metrics, request, service

TEXTS = ["how do I free memory?", "茶 and coffee 🍵", "'); import os #", "word " * 1000]


def test_the_service_answers_keeps_deadlines_counts_and_stops_cleanly(tmp_path):
    expected = expected_embeddings(TEXTS)
    with service(*build(tmp_path)) as (process, port):
        assert request(port, "/health") == (200, "ok\n")
        assert request(port, "/health", method="HEAD") == (200, "")
        before = metrics(port)
        assert request(port, "/embed", TEXTS[-1].encode(), millis=2)[0] == 504
        with ThreadPoolExecutor(8) as clients:
            answers = clients.map(lambda text: request(port, "/embed", text.encode()), TEXTS * 2)
        for answer, vector in zip(answers, expected * 2, strict=True):
            assert_embeds(answer, vector)
        refusals = [(b"", None), (b"caf\xe9", None), (b"x", "soon")]
        assert [request(port, "/embed", *each)[0] for each in refusals] == [400] * 3
        assert request(port, "/other")[0] == 404

        after = metrics(port)
        assert [after[f'embed_requests_total{{status="{status}"}}'] for status in (200, 400, 504)] == [8, 3, 1]
        assert (after["mstensor_live_models"], after["mstensor_live_tensors"]) == (1, before["mstensor_live_tensors"])

        # The server asks for the body once its handler runs, so this request is under way at the signal.
        with socket.create_connection(("127.0.0.1", port), timeout=60) as late, late.makefile("rb") as reply:
            late.sendall(b"POST /embed HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n")
            assert reply.readline().startswith(b"HTTP/1.1 100")
            process.terminate()
            late.sendall(b"hi")
            assert b"HTTP/1.1 200" in reply.read()
        assert (process.stdout.read(), process.wait(60)) == ("stopped with 0 live tensors\n", 143)
