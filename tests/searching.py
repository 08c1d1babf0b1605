"""Runs the example SearchService, for a test and for `make soak`."""

import http.client
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from mstensor.java._interop import jar

LINES = [
    "Close a tensor to give its memory back.",
    "The train to Lyon leaves at nine.",
    "Bake the bread for forty minutes.",
    "A café in 北京 sells tea 🍵.",
    "Gradients flow backwards through the graph.",
]


@contextmanager
def search_service(classes, folder, *options):
    """Gives the process and its port. The file is saved as Notepad saves one."""
    (folder / "lines.txt").write_text("\n\n".join(LINES), "utf-8-sig", newline="\r\n")
    command = ["java", *options, "-cp", f"{jar()}{os.pathsep}{classes}", "SearchService", folder / "lines.txt", "0"]
    env = os.environ | {"MSTENSOR_PYTHON": sys.executable}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.kill()


def ask(port, queries, clients=4):
    """Each query's status and text."""

    def post(query):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request("POST", "/", query.encode())
            response = connection.getresponse()
            return response.status, response.read().decode()

    with ThreadPoolExecutor(clients) as pool:
        return list(pool.map(post, queries))
