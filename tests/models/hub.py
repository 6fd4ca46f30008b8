"""A stand-in for the Hugging Face hub, on the loopback address."""

import hashlib
import json
import re
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import quote, unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        """Each maps the names of its files to their bytes."""
        self.gated = set()
        self.token = "hf_granted"
        self.refusal = None
        """A status and a body, as the answer to everything."""
        self.drops = []
        """After how many bytes each of the next replies is cut."""
        self.stall_at = None
        """The place in a file at which the server goes silent."""
        self.heeds_ranges = self.lists_sizes = True
        self.corrupts = False
        self.requests, self.starts = [], []
        self.closing = Event()
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append((path, self.headers))
        address = re.fullmatch(
            r"/(api/models/|storage/)?([^/]+/[^/]+)(?:/(?:revision|resolve)/([^/]+))?/?(.*)", path
        )
        service, repository, revision, name = address.groups()
        files = hub.repositories.get(repository)
        token = self.headers.get("Authorization")
        if hub.refusal:
            self._answer(*hub.refusal)
        elif files is None:
            # The hub does not tell strangers whether a private repository exists.
            self._answer(404 if token else 401, X_Error_Code="RepoNotFound")
        elif revision not in (None, "main", COMMIT):
            self._answer(404, X_Error_Code="RevisionNotFound")
        elif service == "api/models/":
            siblings = [self._sibling(name, data) for name, data in files.items()]
            info = {"id": repository, "sha": COMMIT, "siblings": siblings}
            self._answer(200, json.dumps(info).encode())
        elif name not in files:
            self._answer(404, X_Error_Code="EntryNotFound")
        elif service:
            self._send_file(files[name])
        elif repository in hub.gated and token != f"Bearer {hub.token}":
            self._answer(403 if token else 401, X_Error_Code="GatedRepo")
        else:
            self._answer(
                302,
                Location=f"http://localhost:{hub.server_port}/storage{quote(path)}",
                X_Repo_Commit=COMMIT,
                X_Linked_Size=len(files[name]),
                X_Linked_Etag=f'"{hashlib.sha256(files[name]).hexdigest()}"',
            )

    do_HEAD = do_GET

    def _sibling(self, name, data):
        large = {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 134}
        sizes = {"size": len(data), "blobId": "b" * 40, "lfs": large}
        return {"rfilename": name, **(sizes if self.server.lists_sizes else {})}

    def _send_file(self, data):
        hub, wanted = self.server, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"])
        start, end = (int(wanted[1]), int(wanted[2]) + 1) if hub.heeds_ranges else (0, len(data))
        hub.starts.append(start)
        body = (data[::-1] if hub.corrupts else data)[start:end]
        stall = None if hub.stall_at is None else max(hub.stall_at - start, 0)
        sent = hub.drops.pop(0) if hub.drops else stall
        self._answer(206 if hub.heeds_ranges else 200, body, sent)
        if stall is not None:
            hub.closing.wait()

    def _answer(self, status, body=b"", sent=None, **headers):
        with suppress(ConnectionError):  # A reader of headers hangs up early.
            self.send_response(status)
            for name, value in {"Content_Length": len(body), **headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body[:sent])
