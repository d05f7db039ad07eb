"""The real S3 client against a stand-in, for what SeaweedFS does not do: cold storage, cut responses, odd keys."""

import collections
import zlib
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

import tbbridge
from tbbridge.errors import DamageError, RunsFailedError, SourceError
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import backend
from tests.sample_runs import curves, made_runs, read_curves
from tests.servers import Mock, serving
from tests.support import files_in, require_module

require_module("s3fs")
TABLE = b"step,loss\n1,0.5\n2,0.25\n"
COLD = b"<Error><Code>InvalidObjectState</Code><Message>Not valid for the storage class</Message></Error>"


class Bucket(Mock):
    """`faults` maps a key to "cold", "gone", or the numbers of the GETs that are cut. The key of a listing is ""."""

    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        key = unquote(url.path).removeprefix("/lab").lstrip("/")
        fault = server.faults.get(key, ())
        server.gets[key] += self.command == "GET"
        if key and (fault == "gone" or key not in server.objects):
            return self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        if fault == "cold" and self.command == "GET":
            return self.answer(403, COLD)
        body = server.objects[key] if key else self.listing(**dict(parse_qsl(url.query)))
        cut = fault != "cold" and server.gets[key] in fault
        return self.answer(200, body, {"ETag": f'"{zlib.crc32(body)}"'}, cut=cut)

    do_HEAD = do_GET

    def listing(self, prefix="", delimiter="", **others):
        entries = set()
        for key, body in self.server.objects.items():
            first, slash, _ = key.removeprefix(prefix).partition("/")
            if key.startswith(prefix) and slash and delimiter:
                entries.add(f"<CommonPrefixes><Prefix>{prefix}{first}/</Prefix></CommonPrefixes>")
            elif key.startswith(prefix):
                details = f'<Size>{len(body)}</Size><ETag>"{zlib.crc32(body)}"</ETag>'
                entries.add(f"<Contents><Key>{key}</Key>{details}</Contents>")
        return f"<ListBucketResult>{''.join(sorted(entries))}</ListBucketResult>".encode()


@pytest.fixture
def bucket(use_s3, monkeypatch, request):
    """Holds the runs a and b below runs/. `events` is the key of a's file."""
    monkeypatch.setattr(backend, "_SECONDS_BEFORE_RETRIES", (0, 0))
    monkeypatch.setattr("tbbridge.storage.files._remote_head._heads", collections.OrderedDict())
    runs = made_runs(points=getattr(request, "param", 20))
    tbbridge.write(runs, "local/runs", to_format="tfevents")
    objects = files_in("local")
    (events,) = (key for key in objects if key.startswith("runs/a/events"))
    state = {"objects": objects, "faults": {}, "gets": collections.Counter(), "events": events, "curves": curves(runs)}
    with serving(Bucket, **state) as server:
        use_s3(server.url)
        yield server


def add_cold(bucket, *keys):
    bucket.objects.update(dict.fromkeys(keys, TABLE))
    bucket.faults.update(dict.fromkeys(keys, "cold"))


def test_cold_checkpoints_cost_nothing(bucket):
    names = ["model.ckpt-9.data-00000-of-00001", "model.ckpt-9.index", "model.ckpt-9.meta", "__0_0.distcp", "last.pt"]
    add_cold(bucket, *(f"runs/a/{name}" for name in names))
    assert read_curves("s3://lab/runs", strict=True) == bucket.curves
    assert not bucket.gets.keys() & bucket.faults.keys()


def test_objects_that_may_be_logs_and_are_cold_or_gone_are_named(bucket):
    add_cold(bucket, "runs/a/model.h5", "runs/c.csv", "runs/rotated.log")
    bucket.faults["runs/rotated.log"] = "gone"
    runs = tbbridge.read("s3://lab/runs", reporter=Reporter())
    assert curves(runs) == bucket.curves
    gone, cold = sorted(notice.message for notice in runs.notices if notice.kind is NoticeKind.UNREADABLE)
    assert all(word in cold for word in ("2 possible logs", "a/model.h5", "c.csv", "restore"))
    assert all(word in gone for word in ("rotated.log", "removed"))
    assert {bucket.gets[key] for key in bucket.faults} == {1}
    with pytest.raises(DamageError):
        tbbridge.read("s3://lab/runs", strict=True)
    with pytest.raises(SourceError, match=r"c\.csv: cannot read: in cold storage"):
        tbbridge.read("s3://lab/runs/c.csv")


def test_a_run_with_a_cold_event_file_fails_and_the_others_go_on(bucket):
    add_cold(bucket, "runs/a/events.out.tfevents.1600000000.older")
    with pytest.raises(RunsFailedError, match=r"1600000000\.older: cannot read: in cold storage"):
        tbbridge.convert("s3://lab/runs", "out", to_format="tfevents", reporter=Reporter())
    assert read_curves("out") == {"b": bucket.curves["b"]}


@pytest.mark.parametrize("bucket", [9000], indirect=True)
def test_cut_responses_are_asked_for_again(bucket):
    bucket.faults = {bucket.events: (1, 2, 4), "": (2,)}
    assert read_curves("s3://lab/runs") == bucket.curves
    assert bucket.gets[bucket.events] == 5


def test_a_response_that_is_always_cut_is_an_error(bucket):
    bucket.faults[bucket.events] = range(100)
    with pytest.raises(SourceError, match="cannot read"):
        tbbridge.convert("s3://lab/runs", "out.csv")
    assert bucket.gets[bucket.events] == 3
    assert not Path("out.csv").exists()


def test_an_object_does_not_hide_the_folder_of_its_name(bucket):
    bucket.objects.update({"runs": b"", "runs/a": b"", "both": TABLE, "both/inner.csv": TABLE})
    runs = tbbridge.read("s3://lab/runs")
    assert (curves(runs), runs.notices) == (bucket.curves, [])
    assert list(tbbridge.read("s3://lab/both")) == ["both"]
    assert list(tbbridge.read("s3://lab/both/")) == ["inner"]
