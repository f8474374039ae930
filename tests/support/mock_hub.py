"""As much of the Hugging Face Hub's HTTP interface as an upload uses, on loopback."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
        self.repos, self.blobs, self.refusing = {}, {}, None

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
        status, answer = self.server.answer(self.path.split("?")[0], body) if signed else (401, {})
        encoded = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(encoded)))
        self.end_headers()
        self.wfile.write(encoded)

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
