"""A real llama-server on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil

from tests.tools.cache import CACHE

LOOPBACK = build_opener(ProxyHandler({}))


def find():
    """The one in LLAMA_SERVER, the benchmarks' build, conda-forge's, or any on the path."""
    folders = [*sorted(CACHE.glob("llama-server-*"), reverse=True), CACHE / "conda-llama" / "bin"]
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    return os.environ.get("LLAMA_SERVER") or shutil.which("llama-server", path=path)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Server:
    def __init__(self, program, *options):
        self._program, self.port = program, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start(*options)

    def start(self, *options):
        """Also to bring it back, on the same port."""
        command = [self._program, "--port", str(self.port), *map(str, options)]
        self._process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        while True:
            assert self._process.poll() is None, "llama-server did not start"
            with suppress(OSError):
                try:
                    LOOPBACK.open(f"{self.url}/health").close()
                    return
                except HTTPError as loading:
                    loading.close()
            time.sleep(0.02)

    def close(self):
        if self._process.poll() is not None:
            return
        with suppress(psutil.NoSuchProcess):  # A router has children.
            for child in psutil.Process(self._process.pid).children(recursive=True):
                child.kill()
        self._process.kill()
        self._process.wait()
