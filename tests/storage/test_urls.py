"""URLs that need no server program: archives, memory, files and a plain web server."""

import base64
import functools
import http.server
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem

import tbbridge
from tbbridge import storage
from tbbridge.errors import MissingExtraError, OutputError, SourceError, TbbridgeError, UsageError
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import backend, remote
from tests.sample_runs import OUTPUTS, curves, made_runs, read_curves
from tests.servers import serving
from tests.support import cli, files_in, free_port, require_posix, slashed


class Folders(DirFileSystem):
    """A file system with real folders and renaming, as SFTP and HDFS have."""

    protocol = "folders"

    def __init__(self, **options):
        super().__init__("/", LocalFileSystem())


fsspec.register_implementation("folders", Folders, clobber=True)


@pytest.mark.parametrize("to_format", OUTPUTS)
@pytest.mark.parametrize(
    "place", ["zip://in/{}::runs.zip", "memory://{here}/{}", "file://{here}/{}", "folders://{here}/{}"]
)
def test_every_format_goes_there_and_back(place, to_format, tmp_path):
    if place.startswith("folders"):
        require_posix()
    url = place.format(OUTPUTS[to_format], here=tmp_path / "there")
    runs = made_runs(["a", "b[0]"])
    tbbridge.write(runs, url, to_format=to_format, verify=True)
    assert read_curves(url) == curves(runs)
    with pytest.raises(OutputError, match="--force"):
        tbbridge.write(runs, url, to_format=to_format)
    shorter = made_runs(["a", "b[0]"], points=5)
    tbbridge.write(shorter, url, to_format=to_format, force=True)
    assert read_curves(url) == curves(shorter)
    assert not list(tmp_path.rglob(".tbbridge-staging*"))


def test_links_to_files_are_read_and_links_to_folders_named(tmp_path):
    require_posix()
    tbbridge.write(made_runs(["a"]), "logs", to_format="tfevents")
    (file,) = (tmp_path / "logs/a").iterdir()
    Path("logs/b").mkdir()
    Path("logs/b", file.name).symlink_to(file)
    Path("logs/latest").symlink_to("a")
    runs = tbbridge.read(f"folders://{tmp_path}/logs")
    assert curves(runs) == dict.fromkeys("ab", made_runs(["a"])["a"].series)
    assert [notice.path.rpartition("/")[2] for notice in runs.notices] == ["latest"]


def test_a_zip_keeps_its_other_members_and_gets_the_same_bytes_each_time():
    for name in ("one.zip", "two.zip"):
        with zipfile.ZipFile(name, "w") as archive:
            archive.writestr(zipfile.ZipInfo("notes.md"), "keep me")
        tbbridge.write(made_runs(), f"zip://runs::{name}", to_format="tfevents")
    with zipfile.ZipFile("one.zip") as archive:
        assert archive.read("notes.md") == b"keep me"
        assert len(archive.namelist()) == 3
    assert Path("one.zip").read_bytes() == Path("two.zip").read_bytes()


def test_a_failed_write_leaves_the_zip_as_it_was():
    tbbridge.write(made_runs(), "zip://::runs.zip", to_format="tfevents")
    before = files_in(".")

    def failing():
        yield from made_runs(["c"]).values()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tbbridge.write(failing(), "zip://::runs.zip", to_format="tfevents")
    assert files_in(".") == before


def test_an_archive_that_is_being_read_is_never_replaced():
    tbbridge.write(made_runs(), "zip://::runs.zip", to_format="tfevents")
    with pytest.raises(OutputError, match="is a source"):
        tbbridge.convert("zip://::runs.zip", "runs.zip", to_format="csv", force=True)
    assert read_curves("zip://::runs.zip") == curves(made_runs())


def test_a_member_cannot_lead_outside():
    with zipfile.ZipFile("runs.zip", "w") as archive:
        for name in ("./good.csv", "../../evil.csv"):
            archive.writestr(name, "step,loss\n1,0.5\n")
    reporter = Reporter()
    assert list(tbbridge.read("zip://::runs.zip", reporter=reporter)) == ["good"]
    assert [n.kind for n in reporter.notices if "leads outside" in n.message] == [NoticeKind.UNREADABLE]


@pytest.mark.parametrize("member", ["./runs/a/log.csv", "/runs/a/log.csv", "runs\\a\\log.csv"])
def test_a_member_is_found_however_its_archiver_spelled_it_and_keeps_that_spelling(member):
    with zipfile.ZipFile("runs[1].zip", "w") as archive:
        archive.writestr("./", "")
        archive.writestr(member, "step,loss\n1,0.5\n")
    assert list(tbbridge.read("zip://runs::runs[1].zip")) == ["a/log"]
    assert storage.names_in("zip://::runs[1].zip") == ["runs"]
    tbbridge.write(made_runs(), "zip://runs/b.csv::runs[1].zip")
    assert storage.names_in("zip://runs::runs[1].zip") == ["a", "b.csv"]
    with zipfile.ZipFile("runs[1].zip") as archive:
        assert archive.namelist() == ["./", slashed(member), "runs/b.csv"]


def test_an_empty_zip_gains_members():
    zipfile.ZipFile("runs.zip", "w").close()
    tbbridge.write(made_runs(), "zip://::runs.zip", to_format="tfevents")
    assert read_curves("zip://::runs.zip") == curves(made_runs())


def test_a_zip_within_a_zip_is_read():
    tbbridge.write(made_runs(), "zip://::inner.zip", to_format="tfevents")
    with zipfile.ZipFile("outer.zip", "w") as archive:
        archive.write("inner.zip")
    assert read_curves("zip://::zip://inner.zip::outer.zip") == curves(made_runs())


def test_a_members_version_is_its_checksum_as_stored_ledgers_have_it():
    with zipfile.ZipFile("runs.zip", "w") as archive:
        archive.writestr("a/b", "123456789")
    assert storage.file_at("zip://a/b::runs.zip").version == "cbf43926"
    assert storage.file_at("zip://a::runs.zip") is storage.file_at("zip://c::runs.zip") is None


def test_a_corrupt_member_is_an_error():
    with zipfile.ZipFile("runs.zip", "w") as archive:
        archive.writestr("a.csv", "step,loss\n" + "1,0.5\n" * 50_000 + "2,0.25\n")
    Path("runs.zip").write_bytes(Path("runs.zip").read_bytes().replace(b"0.25", b"0.75"))
    with pytest.raises(SourceError, match="CRC"):
        tbbridge.read("zip://::runs.zip")


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("zip://runs.zip", "names no archive"),
        ("zip://::absent.zip", "no such file"),
        ("zip://::text.zip", "not a zip file"),
        ("s4://bucket/logs", "no file system is known for s4://"),
    ],
)
def test_a_wrong_url_says_what_is_wrong(url, said):
    Path("text.zip").write_text("step,loss\n")
    with pytest.raises((UsageError, SourceError), match=said):
        tbbridge.read(url)


def test_a_tar_is_read_by_many_threads_at_once_and_never_written():
    runs = made_runs([f"run{number}" for number in range(12)], points=3000)
    tbbridge.write(runs, "runs", to_format="tfevents")
    with tarfile.open("runs.tgz", "w:gz", compresslevel=1) as archive:
        archive.add("runs")
    assert read_curves("tar://runs::runs.tgz", jobs=8) == curves(runs)
    with pytest.raises(OutputError, match="can only be read"):
        tbbridge.write(runs, "tar://all.csv::runs.tgz", to_format="csv")


@pytest.mark.parametrize(
    ("scheme", "package", "extra"), [("s3", "s3fs", "s3"), ("gs", "gcsfs", "gcs"), ("hf", "huggingface_hub", "hf")]
)
def test_a_missing_client_gives_the_command_that_installs_it(scheme, package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    remote._shared_connection.cache_clear()
    with pytest.raises(MissingExtraError, match=rf"pip install 'tbbridge\[{extra}\]'"):
        tbbridge.read(f"{scheme}://bucket/logs")


def test_a_missing_client_of_another_file_system_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec.implementations.arrow", None)
    with pytest.raises(MissingExtraError, match=r"hdfs:// needs .*pyarrow"):
        tbbridge.read("hdfs://127.0.0.1:1/logs")


def test_editing_a_url_points_to_convert():
    tbbridge.write(made_runs(), "zip://::runs.zip", to_format="tfevents")
    assert "convert" in cli("rename", "zip://::runs.zip", "acc", "accuracy", status=None).stderr
    assert read_curves("zip://::runs.zip") == curves(made_runs())


def test_what_a_killed_process_staged_is_cleared_away_but_not_a_live_one():
    script = (
        "import sys; from tbbridge.storage import *\n"
        "Staging('out').stage([b'x']); kept = StagedFile(Output('out/a.csv')); print(flush=True); sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        tbbridge.write(made_runs(["a"]), "out", to_format="tfevents")
        assert len(list(Path("out").glob(".tbbridge-staging*"))) == 2
        other.kill()
    tbbridge.write(made_runs(["b"]), "out", to_format="tfevents")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "b"]


class Handler(http.server.SimpleHTTPRequestHandler):
    """Files below private/ need a password. Those below flaky/ break off after 100 kB."""

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        if (
            "private" in self.path
            and self.headers["Authorization"] != "Basic " + base64.b64encode(b"ann:p@ss").decode()
        ):
            self.send_error(401)
        else:
            super().do_GET()

    def copyfile(self, source, output):
        try:
            output.write(source.read(100_000 if "flaky" in self.path else -1))
        except ConnectionError:
            self.close_connection = True


@pytest.fixture
def site(tmp_path):
    with serving(functools.partial(Handler, directory=tmp_path)) as server:
        yield server.url


@pytest.mark.parametrize("to_format", OUTPUTS)
def test_every_format_is_read_from_a_web_server(site, to_format):
    runs = made_runs(["a", "lr 0.1 #2"], points=3000)
    tbbridge.write(runs, OUTPUTS[to_format], to_format=to_format)
    assert read_curves(f"{site}/{OUTPUTS[to_format]}") == curves(runs)


def test_links_of_an_index_page_are_followed_however_they_are_quoted(site):
    for name in ("it's", "a b", "plain"):
        Path(f"{name}.csv").write_text("step,loss\n1,0.5\n")
    Path("index.html").write_text("""<a href="it's.csv">1</a> <a href='a b.csv?raw'>2</a> <A HREF=plain.csv>3</A>""")
    assert sorted(tbbridge.read(f"{site}/", reporter=Reporter())) == ["a b", "it's", "plain"]


def test_a_text_log_and_a_zip_are_read_from_a_web_server(site):
    Path("logs").mkdir()
    Path("logs/train.log").write_text("".join(f"step {step} loss: {1 / step:.4f}\n" for step in range(1, 30)))
    shutil.make_archive("logs", "zip", "logs")
    expected = read_curves("logs")
    assert read_curves(f"{site}/logs/train.log?signature=a/b") == expected
    assert read_curves(f"zip://::{site}/logs.zip") == expected


@pytest.mark.parametrize("to_format", OUTPUTS)
def test_a_transfer_that_always_breaks_off_is_an_error(site, to_format, monkeypatch):
    monkeypatch.setattr(backend, "_SECONDS_BEFORE_RETRIES", (0, 0))
    tbbridge.write(made_runs(["a"], 60_000), f"flaky/{OUTPUTS[to_format]}", to_format=to_format)
    with pytest.raises(TbbridgeError, match="the transfer ended after"):
        tbbridge.convert(f"{site}/flaky", "copy.jsonl")
    assert not Path("copy.jsonl").exists()


def test_a_password_is_sent_but_never_shown(site):
    tbbridge.write(made_runs(), "private/runs.csv")
    address = site.removeprefix("http://")
    done = cli("convert", f"http://ann:p%40ss@{address}/private/runs.csv?key=hush", "-o", "a.csv", "--report", "-")
    refused = cli("ls", f"http://ann:wrong-word@{address}/private/runs.csv?key=hush", status=1)
    gone = cli("ls", f"http://ann:wrong-word@127.0.0.1:{free_port()}/runs.csv?key=hush", status=1)
    assert read_curves("a.csv") == curves(made_runs())
    assert list(tbbridge.read(f"http://ann:p%40ss@{address}/private")) == ["runs/a", "runs/b"]
    assert "401" in refused.stderr
    assert "refused" in gone.stderr
    said = done.stdout + done.stderr + refused.stderr + gone.stderr
    assert not [secret for secret in ("p%40ss", "p@ss", "wrong-word", "hush") if secret in said]


def test_a_web_server_is_not_written_to(site):
    for to_format in ("csv", "tfevents"):
        with pytest.raises(OutputError, match="can only be read"):
            tbbridge.write(made_runs(), f"{site}/{OUTPUTS[to_format]}", to_format=to_format)
