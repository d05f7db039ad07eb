"""Web servers that are busy, redirect, break off, or show pages in place of files and lists."""

import email.utils
import functools
import http.server
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import tbbridge
from tbbridge import storage
from tbbridge.errors import DamageError, SourceError, TbbridgeError
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import backend, web
from tests.sample_runs import made_runs
from tests.servers import Mock, serving

TABLE = b"step,loss\n1,0.5\n2,0.25\n"
HTML = {"Content-Type": "text/html"}
LOGIN = (200, b'\n<!DOCTYPE html>\n<meta content="1,2">\n<input type="password"><a href="reset/">3,4</a>\n', HTML)


def links(*targets):
    return 200, "".join(f'<a href="{target}">link</a>' for target in targets).encode(), HTML


class Scripted(Mock):
    """`script` maps a path to its answer, or to a list of answers in turn, whose last is repeated."""

    def do_GET(self):
        answers = self.server.script.get(self.path, (404,))
        if isinstance(answers, list):
            answers = answers.pop(0) if len(answers) > 1 else answers[0]
        self.answer(*answers[:3], cut="cut" in answers[3:])


@pytest.fixture
def site(monkeypatch):
    """`waits` holds the seconds that tbbridge would have slept."""
    monkeypatch.setattr(backend, "_SECONDS_BEFORE_RETRIES", (0, 0))
    with serving(Scripted, script={}, waits=[]) as server:
        monkeypatch.setattr(web, "time", SimpleNamespace(sleep=server.waits.append, time=time.time))
        yield server


def test_a_busy_server_is_waited_for_as_long_as_it_asks(site):
    soon = email.utils.formatdate(time.time() + 60, usegmt=True)
    busy = [(429, b"", {"Retry-After": "7"}), (429,), (503, b"", {"Retry-After": soon}), (502,)]
    site.script["/a.csv"] = [*busy, (200, TABLE)]
    assert list(tbbridge.read(f"{site.url}/a.csv")) == ["a"]
    assert site.waits == [7, 7, pytest.approx(45, abs=15)]


@pytest.mark.parametrize("asked", ["3600", "0", "soon"])
def test_waiting_has_an_end(site, asked):
    site.script["/a.csv"] = (429, b"", {"Retry-After": asked})
    with pytest.raises(SourceError, match=r"429 Too Many Requests; try again in [\d,]+ s"):
        tbbridge.read(f"{site.url}/a.csv")
    assert sum(site.waits) <= 120


@pytest.mark.parametrize("status", [301, 307, 308])
def test_redirects_are_followed(site, status):
    site.script = {"/runs": (status, b"", {"Location": "/runs/"}), "/runs/": links("a.csv")}
    site.script["/runs/a.csv"] = (200, TABLE)
    assert list(tbbridge.read(f"{site.url}/runs", strict=True)) == ["a"]


@pytest.mark.parametrize(("version", "goes_on"), [({"ETag": "1"}, True), ({"ETag": "2"}, False), ({}, False)])
def test_a_cut_transfer_goes_on_only_in_the_same_file(site, version, goes_on):
    content = b"".join(b"%d\n" % number for number in range(50_000))
    site.script["/a.txt"] = (200, content, {"ETag": "1"})
    file = storage.file_at(f"{site.url}/a.txt")
    cut = (200, content, version and {"ETag": "1"}, "cut")
    site.script["/a.txt"] = [(200, content), cut, cut, (200, content, version)]
    file.head(1)
    if goes_on:
        assert file.read(Reporter()) == content
    else:
        with pytest.raises(SourceError, match="the transfer ended after"):
            file.read(Reporter())


@pytest.mark.parametrize(
    "script",
    [
        {"/runs/": links("lr=1"), "/runs/lr%3D1": links("/runs/lr=1/a.csv")},
        {"/runs/": links("lr=1"), "/runs/lr%3D1": links("lr%3D1/a.csv"), "/runs/lr%3D1/": links("a.csv")},
        {"/runs/": links("lr=1/", "../", "?C=N", "http://[bad"), "/runs/lr%3D1/": links("./a.csv")},
    ],
)
def test_folders_are_found_with_or_without_a_final_slash(site, script):
    site.script = script | {"/runs/lr%3D1/a.csv": (200, TABLE)}
    assert list(tbbridge.read(f"{site.url}/runs/", strict=True)) == ["lr=1/a"]


def test_a_folder_with_its_own_page_is_named_and_its_links_are_followed(tmp_path):
    runs = made_runs(["open", "report/hidden", "report/deep/linked"])
    tbbridge.write(runs, "runs", to_format="tfevents")
    Path("runs/report/index.html").write_text('<html><a href="deep/linked/">results</a></html>')
    handler = type("Files", (Mock, http.server.SimpleHTTPRequestHandler), {})
    with serving(functools.partial(handler, directory=tmp_path)) as server:
        found = tbbridge.read(f"{server.url}/runs", reporter=Reporter())
        with pytest.raises(DamageError, match=r"runs/report: .*index\.html"):
            tbbridge.read(f"{server.url}/runs", strict=True)
    assert sorted(found) == ["open", "report/deep/linked"]
    assert [(notice.kind, notice.path) for notice in found.notices] == [
        (NoticeKind.UNREADABLE, f"{server.url}/runs/report")
    ]


@pytest.mark.parametrize("answer", [LOGIN, (302, b"", {"Location": "/login/"})])
def test_a_login_page_is_neither_a_table_nor_an_empty_folder(site, answer):
    events = "/run/events.out.tfevents.1600000000.host"
    site.script = dict.fromkeys(("/a.csv", "/closed/", events), answer) | {"/login/": LOGIN, "/b.csv": (200, TABLE)}
    site.script |= {"/": links("a.csv", "b.csv", "closed/"), "/run/": links(events)}
    for path in ("/a.csv", "/run/"):
        with pytest.raises(TbbridgeError, match="a web page instead; it may need a login"):
            tbbridge.read(site.url + path)
    runs = tbbridge.read(site.url, reporter=Reporter())
    assert list(runs) == ["b"]
    closed, file = (str(notice) for notice in runs.notices if notice.kind is NoticeKind.UNREADABLE)
    assert "/closed: " in closed
    assert "/a.csv" in file


def test_a_table_that_is_labelled_as_html_is_read(site):
    site.script["/export.php"] = (200, TABLE, HTML)
    assert len(tbbridge.read(f"{site.url}/export.php")["export"].series["loss"]) == 2
