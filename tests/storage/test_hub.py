"""The real Hugging Face client against a stand-in for the Hub."""

import base64
import json
import re
import time
import zlib
from urllib.parse import unquote, urlsplit

import pytest

import tbbridge
from tbbridge.errors import SourceError
from tbbridge.storage import remote
from tests.sample_runs import curves, made_runs, read_curves
from tests.servers import Mock, serving
from tests.support import files_in, require_module

require_module("huggingface_hub")
ROUTE = re.compile(r"/(?:api/)?(?:models/|datasets/)?ann/net(?:/(?P<verb>[\w-]+)/[^/]+/?(?P<path>.*))?")


class Hub(Mock):
    """One repository, ann/net, of any type and at any revision. Two commits at once are refused."""

    def reply(self, value):
        self.answer(200, json.dumps(value).encode())

    def do_GET(self):
        files, url = self.server.files, urlsplit(self.path)
        route = ROUTE.fullmatch(url.path)
        if route is None:
            return self.answer(401, headers={"X-Error-Code": "RepoNotFound"})
        path = unquote(route["path"] or "")
        if route["verb"] == "resolve":
            self.server.ranges.append(self.headers["Range"])
            return self.answer(200, files[path], {"ETag": zlib.crc32(files[path])})
        if route["verb"] != "tree":
            return self.reply({"id": "ann/net"})
        is_recursive = "recursive=true" in url.query.lower()
        below = [each for each in self.entries() if each["path"].startswith(path and f"{path}/")]
        if path and not below:
            return self.answer(404, headers={"X-Error-Code": "EntryNotFound"})
        return self.reply([each for each in below if is_recursive or each["path"].rpartition("/")[0] == path])

    def entries(self):
        files = dict(self.server.files)
        folders = {name[: slash.start()] for name in files for slash in re.finditer("/", name)}
        return [{"type": "directory", "path": name, "oid": "0"} for name in folders] + [
            {"type": "file", "path": name, "size": len(body), "oid": str(zlib.crc32(body))}
            for name, body in files.items()
        ]

    def do_POST(self):
        verb = ROUTE.fullmatch(urlsplit(self.path).path)["verb"]
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if verb == "paths-info":
            return self.reply([each for each in self.entries() if f"paths={each['path']}&" in unquote(body)])
        if verb == "preupload":
            modes = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply({"files": [{"path": each["path"], **modes} for each in json.loads(body)["files"]]})
        if self.server.is_committing:
            return self.answer(412)
        self.server.is_committing = True
        time.sleep(0.01)
        for change in map(json.loads, body.splitlines()):
            if change["key"] == "file":
                self.server.files[change["value"]["path"]] = base64.b64decode(change["value"]["content"])
            elif change["key"] == "deletedFile":
                del self.server.files[change["value"]["path"]]
        self.server.is_committing = False
        return self.reply({"commitUrl": f"{self.server.url}/ann/net/commit/0", "commitOid": "0"})


@pytest.fixture(scope="module")
def endpoint():
    import huggingface_hub
    from huggingface_hub import constants

    with serving(Hub, is_committing=False) as server, pytest.MonkeyPatch.context() as patch:
        # The client reads HF_ENDPOINT only when it is imported.
        patch.setattr(constants, "ENDPOINT", server.url)
        patch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}")
        patch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        patch.setenv("HF_TOKEN", "made-up")
        assert huggingface_hub.hf_hub_url("ann/net", "file").startswith(server.url)
        yield server
    remote._shared_connection.cache_clear()


@pytest.fixture
def hub(endpoint):
    tbbridge.write(made_runs(), "repo/runs", to_format="tfevents")
    endpoint.files, endpoint.ranges = files_in("repo"), []
    return endpoint


@pytest.mark.parametrize("repository", ["ann/net", "datasets/ann/net", "ann/net@v1.0", "ann/net@refs/pr/1"])
def test_a_folder_of_a_repository_is_read(hub, repository):
    assert read_curves(f"hf://{repository}/runs") == curves(made_runs())
    assert list(tbbridge.read(f"hf://{repository}")) == ["runs/a", "runs/b"]


def test_a_large_file_that_is_no_log_costs_its_head_only(hub):
    hub.files["weights.dat"] = bytes(1 << 20)
    tbbridge.read("hf://ann/net")
    assert max(int(asked.rpartition("-")[2]) for asked in hub.ranges) < 1 << 16


def test_a_log_that_has_grown_is_read_to_its_new_end(hub):
    tbbridge.convert("hf://ann/net/runs", "all.csv", update=True)
    longer = made_runs(points=9000)
    tbbridge.write(longer, "repo/runs", to_format="tfevents", force=True)
    hub.files = files_in("repo")
    tbbridge.convert("hf://ann/net/runs", "all.csv", update=True)
    assert read_curves("all.csv") == curves(longer)


@pytest.mark.parametrize(("path", "to_format"), [("all.csv", "csv"), ("copy", "tfevents")])
def test_a_repository_is_written_to(hub, path, to_format):
    tbbridge.write(made_runs(), f"hf://ann/net/{path}", to_format=to_format)
    assert read_curves(f"hf://ann/net/{path}") == curves(made_runs())
    assert not [name for name in hub.files if "staging" in name]


@pytest.mark.parametrize(("path", "said"), [("ann/secret", "repository not found"), ("ann/net/none", "no such file")])
def test_what_is_missing_is_named(hub, path, said):
    with pytest.raises(SourceError, match=said):
        tbbridge.read(f"hf://{path}")
