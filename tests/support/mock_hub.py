"""As much of the Hugging Face Hub's HTTP interface as an upload and a download use, on loopback."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

TOKEN = "hf_test"


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=lambda: {".gitattributes": b""})
    titles: list = field(default_factory=lambda: ["initial commit"])
    tags: list = field(default_factory=list)


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.refusing, self.asked = {}, {}, None, []

    def download(self, path):
        """The status, headers and content for a step of a download, or None for any other request."""
        found = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)/(revision|tree|resolve)/([^/]+)/?(.*)", path)
        if not found:
            return None
        name, step, revision, file = map(unquote, found.groups())
        if name not in self.repos:
            return 404, {"X-Error-Code": "RepoNotFound"}, b"{}"
        files = self.repos[name].files
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        if revision not in ("main", commit, *self.repos[name].tags):
            return 404, {"X-Error-Code": "RevisionNotFound"}, b"{}"
        if step == "resolve":
            return 200, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(files[file]).hexdigest()}, files[file]
        tree = [
            {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for path, content in files.items()
        ]
        info = {"id": name, "sha": commit, "siblings": [{"rfilename": path} for path in files]}
        return 200, {}, json.dumps(tree if step == "tree" else info).encode()

    def answer(self, path, body):
        if self.refusing and self.refusing in path:
            return 403, {"error": "This token may not do that"}
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            status = 409 if name in self.repos else 200
            self.repos.setdefault(name, Repo(asked.get("private") or asked.get("visibility") == "private"))
            return status, {"url": f"{self.url}/datasets/{name}"}
        if path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            return 200, {
                "objects": [{**o, "actions": {"upload": {"href": f"{self.url}/blob"}}} for o in objects]
            }
        if path == "/blob":
            self.blobs[hashlib.sha256(body).hexdigest()] = body
            return 200, {}
        if found := re.fullmatch(r"/api/datasets/([^/]+/[^/]+)/?(\w*).*", path):
            return 200, self._in_repo(found[1], found[2], body)
        return 404, {}

    def _in_repo(self, name, action, body):
        repo = self.repos[name]
        if action == "preupload":
            paths = [file["path"] for file in json.loads(body)["files"]]
            modes = {path: "lfs" if path.endswith((".mp4", ".parquet")) else "regular" for path in paths}
            return {"files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes.items()]}
        if action == "commit":
            header, *files = (json.loads(line)["value"] for line in body.splitlines())
            repo.titles.insert(0, header["summary"])
            for file in files:
                content = self.blobs[file["oid"]] if "oid" in file else base64.b64decode(file["content"])
                repo.files[file["path"]] = content
            return {"commitUrl": f"{self.url}/datasets/{name}/commit/{'a' * 40}", "commitOid": "a" * 40}
        if action == "commits":
            commit = {"id": "a" * 40, "authors": [], "date": "2026-01-01T00:00:00.000Z", "message": ""}
            return [{**commit, "title": title} for title in repo.titles]
        if action == "tag":
            repo.tags.append(json.loads(body)["tag"])
        return {"id": name, "private": repo.private, "siblings": [{"rfilename": file} for file in repo.files]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signed = self.path == "/blob" or self.headers.get("Authorization") == f"Bearer {TOKEN}"
        self.server.asked.append(path := self.path.split("?")[0])
        if not signed or not (reply := self.server.download(path)):
            status, answer = self.server.answer(path, body) if signed else (401, {})
            reply = status, {"Content-Type": "application/json"}, json.dumps(answer).encode()
        status, headers, content = reply
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_POST = do_PUT = do_HEAD = do_GET

    def log_message(self, *_):
        pass
