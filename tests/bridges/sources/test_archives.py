"""Archives given by their path, and `.zst`."""

import functools
import gzip
import http.server
import io
import os
import shutil
import stat
import tarfile
import zipfile
from pathlib import Path

import pytest

import tbbridge
from tbbridge import NoCurvesError, OutputError, Reporter, SourceError, TbbridgeError
from tbbridge.storage import members
from tests.bridges.trees import event_log, messages, text_log
from tests.servers import serving
from tests.support import cli, zstd

TABLE = "step,loss\n1,0.5\n2,0.25\n"


def read(source, **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def losses(run):
    return run.series["loss"].values.tolist()


def zip_of(name, contents):
    with zipfile.ZipFile(name, "w") as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
    return name


def tar_of(name, *contents, mode="w"):
    """Each of the `contents` is a path with a text, or with the type and the target of a link."""
    with tarfile.open(name, mode) as archive:
        for path, *rest in contents:
            info, data = tarfile.TarInfo(path), b""
            if len(rest) == 2:
                info.type, info.linkname = rest
            else:
                data = rest[0].encode()
                info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return name


def packed(name, kind="gztar", top="runs"):
    return Path(shutil.make_archive("packed", kind, ".", top)).replace(name)


def cut(path, share):
    data = Path(path).read_bytes()
    Path(path).write_bytes(data[: int(len(data) * share)])
    return path


@pytest.fixture
def runs():
    event_log("runs/a"), text_log("runs/b/train.log")
    return read("runs")


@pytest.mark.parametrize(
    ("suffix", "kind"),
    [("zip", "zip"), ("tar", "tar"), ("tar.gz", "gztar"), ("tgz", "gztar"), ("tar.bz2", "bztar"), ("tar.xz", "xztar")],
)
def test_an_archive_reads_as_the_folder_that_was_packed(runs, suffix, kind):
    assert read(packed(f"runs.{suffix}", kind)) == runs
    assert tbbridge.convert(f"runs.{suffix}", to_format="csv").output == "runs.csv"


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_may_be_compressed_with_zstd(runs, kind):
    Path(f"runs.{kind}.zst").write_bytes(zstd.compress(packed("plain", kind).read_bytes()))
    assert read(f"runs.{kind}.zst") == runs


def test_a_tar_from_before_the_magic_number_is_known():
    data = bytearray(Path(tar_of("old", ("a.csv", TABLE))).read_bytes())
    data[257:265], data[148:156] = bytes(8), b" " * 8
    data[148:155] = b"%06o\0" % sum(data[:512])
    Path("old").write_bytes(data)
    assert list(read("old")) == ["a"]


def test_names_are_as_if_unpacked():
    (
        zip_of("old.zip", {"a/m.csv": TABLE}),
        tar_of("old.tar", ("a/m.csv", TABLE)),
        tar_of("new.tgz", ("new/m.csv", TABLE)),
    )
    assert list(read("old.zip")) == ["a/m"]
    assert list(read(["old.zip", "new.tgz"])) == ["old/a/m", "new/m"]
    assert list(read(["old.zip", "old.tar"])) == ["old.zip/a/m", "old.tar/a/m"]
    assert list(read({"mine": "new.tgz"})) == ["mine/m"]
    assert list(read(["zip://::old.zip", "tar://::new.tgz"])) == ["old.zip/a/m", "new.tgz/new/m"]


def test_what_macos_adds_is_not_mentioned():
    attributes = "\0\5\26\7" + "\0" * 40
    extras = {"__MACOSX/runs/._m.csv": attributes, "runs/._events.out.tfevents.1.h": attributes, ".DS_Store": ""}
    report = tbbridge.convert(zip_of("runs.zip", {"runs/m.csv": TABLE, **extras}), "out.parquet", verify=True)
    assert [run.name for run in report.runs] == ["m"]
    assert "._" not in messages(report)


def test_names_in_utf8_need_no_flag():
    zip_of("a.zip", {"XXX.csv": TABLE})
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(b"XXX", "训".encode()))
    assert list(read("a.zip")) == ["训"]


def test_an_archive_is_read_from_a_web_server(runs):
    packed("runs.tgz")
    with serving(functools.partial(http.server.SimpleHTTPRequestHandler, directory=os.getcwd())) as server:
        assert read(f"{server.url}/runs.tgz?key=1") == runs


def test_an_archive_on_standard_input_is_called_stdin_and_can_update(runs):
    data = packed("runs.tgz").read_bytes()
    for _ in range(2):
        said = cli("convert", "-", "--to", "tfevents", "--update", "--verbose", input=data, text=False).stderr
        assert b"tbbridge-copy" not in said
    assert list(read("stdin-tfevents")) == ["runs/a", "runs/b/train"]


def test_an_archive_in_a_pipe_is_not_followed_as_text(runs):
    data = packed("runs.tar", "tar").read_bytes()
    done = cli("convert", "-", "-o", "out.csv", "--follow", input=data, text=False, status=1)
    assert b"holds an archive" in done.stderr


def test_worker_processes_share_an_archive(runs):
    assert cli("convert", packed("runs.tgz"), "-o", "out.parquet", "--jobs", 2, "--verify")
    assert read("out.parquet").keys() == runs.keys()


def test_an_update_sees_a_member_that_kept_its_size_and_date():
    for when, table in enumerate([TABLE, TABLE.replace("25", "75")], 1):
        os.utime(tar_of("a.tar", ("m.csv", table)), (when, when))
        tbbridge.convert("a.tar", "out.parquet", update=True, force=True)
    assert losses(read("out.parquet")["m"]) == [0.5, 0.75]


def test_a_compressed_tar_is_decompressed_once(monkeypatch):
    tar_of("a.tgz", *((f"{number}/m.csv", f"step,loss\n1,{number}.5\n") for number in range(20)), mode="w:gz")
    calls, real = [], members.decompressed
    monkeypatch.setattr(members, "decompressed", lambda *arguments: calls.append(1) or real(*arguments))
    assert (len(read("a.tgz")), len(calls)) == (20, 1)


def test_an_archive_is_neither_edited_nor_replaced(runs):
    before = packed("runs.zip", "zip").read_bytes()
    with pytest.raises(TbbridgeError, match="archive cannot be edited in place; unpack it"):
        tbbridge.rename("runs.zip", "loss", "cost")
    with pytest.raises(OutputError, match="is a source"):
        tbbridge.convert("runs.zip", "runs.zip", to_format="csv", force=True)
    assert Path("runs.zip").read_bytes() == before


@pytest.mark.parametrize("name", ["x.log", "x.csv", "x.jsonl", "events.out.tfevents.1.h"])
@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_an_archive_is_never_text_whatever_its_name(name, kind):
    log = text_log("train.log", [1 / step for step in range(1, 400)])
    os.mkdir("d")
    text = log.read_text()
    path = zip_of(f"d/{name}", {"in.log": text}) if kind == "zip" else tar_of(f"d/{name}", ("in.log", text))
    assert list(read(path)) == list(read(path, from_format="log")) == ["in"]
    with pytest.raises(SourceError, match=f"is a {kind} archive"):
        tbbridge.explain(path)
    log.rename("d/train.log")
    found = read("d")
    assert list(found) == ["train"]
    assert "passed over 1 archive" in messages(found)


@pytest.mark.parametrize(("kind", "start"), [("7z", b"7z\xbc\xaf\x27\x1c\0\4"), ("rar", b"Rar!\x1a\7\1\0")])
def test_other_archives_are_called_what_they_are(kind, start):
    path = event_log("runs/a").with_name(f"events.out.tfevents.2.{kind}")
    path.write_bytes(start + bytes(100))
    with pytest.raises(SourceError, match=f"is a {kind} archive.*unpack it"):
        read(path)
    (notice,) = read("runs").notices
    assert "unpack it" in notice.message


@pytest.mark.parametrize(
    ("name", "paths", "maker"),
    [
        ("last.ckpt", ["anything"], "model"),
        ("best.pth.tar", ["anything"], "model"),
        ("weights", ["best/data.pkl", "best/version"], "PyTorch"),
        ("ppo.zip", ["data", "policy.pth"], "stable-baselines3"),
    ],
)
def test_a_checkpoint_is_called_one(name, paths, maker):
    with pytest.raises(SourceError, match=f"is a {maker} checkpoint"):
        read(zip_of(name, dict.fromkeys(paths, "1")))


def test_a_search_names_archives_and_each_can_then_be_given():
    zip_of("inner.zip", {"deep.csv": TABLE})
    zip_of("outer.zip", {"m.csv": TABLE, "inner.zip": Path("inner.zip").read_bytes(), "best.pth.tar": "1"})
    (notice,) = (notice for notice in read("outer.zip").notices if "archive" in notice.message)
    assert list(read(notice.names)) == ["deep"]


@pytest.mark.parametrize("kind", ["tar", "gztar"])
def test_a_cut_tar_gives_what_comes_before_the_cut(kind):
    event_log("runs/a"), event_log("runs/b", [float(number) for number in range(3000)])
    found = read(cut(packed("runs.tar", kind), 0.7))
    assert losses(found["a"]) == [3, 2, 1]
    assert 1000 < len(losses(found["b"])) < 3000
    assert "the tar is cut" in messages(found)
    with pytest.raises(SourceError, match="the tar is cut"):
        read("runs.tar", strict=True)
    with pytest.raises(SourceError, match="cut within this member"):
        read("tar://runs/b/events.out.tfevents.1700000000.host::runs.tar")


def test_a_tar_that_is_cut_between_members_is_noticed():
    Path("a.tar").write_bytes(Path(tar_of("a.tar", ("a.csv", TABLE), ("b.csv", TABLE))).read_bytes()[:1024])
    assert "the tar is cut" in messages(read("a.tar"))


def test_a_wrong_checksum_of_a_compressed_tar_is_noticed():
    data = gzip.compress(Path(tar_of("a.tgz", ("a.csv", TABLE))).read_bytes())
    Path("a.tgz").write_bytes(data[:-8] + bytes(4) + data[-4:])
    assert "CRC" in messages(read("a.tgz"))


def test_an_archive_that_gives_nothing_says_why():
    for empty in (zip_of("empty.zip", {}), tar_of("empty.tgz", mode="w:gz")):
        with pytest.raises(NoCurvesError, match="is an empty archive"):
            read(empty)
    with pytest.raises(SourceError, match="the zip is cut"):
        read(cut(zip_of("a.zip", {"a.csv": TABLE}), 0.5))
    with pytest.raises(SourceError, match="cut or corrupt"):
        read(cut(tar_of("a.tar.bz2", ("a.csv", TABLE), mode="w:bz2"), 0.5))


def test_encrypted_members_are_named():
    def with_encrypted(*names):
        with zipfile.ZipFile("a.zip", "w") as archive:
            for name in ("a.csv", "b.csv"):
                archive.writestr(name, TABLE)
                archive.getinfo(name).flag_bits |= name in names
        return "a.zip"

    assert "zip://b.csv::a.zip: cannot read: it is encrypted" in messages(read(with_encrypted("b.csv")))
    with pytest.raises(SourceError, match="the zip is encrypted"):
        read(with_encrypted("a.csv", "b.csv"))


def test_archives_past_the_limits_are_refused(monkeypatch):
    monkeypatch.setattr("tbbridge.limits.IN_BULK.size", 10**5)
    monkeypatch.setattr("tbbridge.limits.IN_BULK.times", 250)
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.log", "0" * 10**6)
    for bomb in ("a.zip", tar_of("a.tgz", ("a.log", "0" * 10**6), mode="w:gz")):
        with pytest.raises(SourceError, match=r"over 250 times its size, is over the limit"):
            read(bomb)
    with pytest.raises(SourceError, match="over the limit of 100 folders"):
        read(zip_of("deep.zip", {"a/" * 101 + "m.csv": TABLE}))


def test_odd_members_stay_within_the_archive():
    Path("outside.csv").write_text(TABLE)
    tar_of(
        "a.tar",
        ("../up.csv", TABLE),
        ("/top/m.csv", "step,acc\n1,7\n"),
        ("twice.csv", TABLE),
        ("twice.csv", "step,loss\n1,9\n"),
        ("data.bin", "step,loss\n1,8\n"),
        ("hard.csv", tarfile.LNKTYPE, "data.bin"),
        ("out.csv", tarfile.SYMTYPE, os.path.abspath("outside.csv")),
        ("loop.csv", tarfile.SYMTYPE, "loop.csv"),
    )
    found = read("a.tar")
    assert list(found) == ["hard", "top/m", "twice"]
    assert (losses(found["hard"]), losses(found["twice"])) == ([8], [9])
    assert all(cause in messages(found) for cause in ("leads outside", "of the same name", "a link to nothing"))
    assert sorted(os.listdir()) == ["a.tar", "outside.csv"]


def test_a_link_in_a_zip_is_followed():
    link = zipfile.ZipInfo("run/m.csv")
    link.external_attr = stat.S_IFLNK << 16
    assert losses(read(zip_of("a.zip", {"data.bin": TABLE, link: "../data.bin"}))["run/m"]) == [0.5, 0.25]


def test_a_cut_zst_file_is_salvaged():
    plain = event_log("run", [float(number) for number in range(10_000)])
    Path("cut.zst").write_bytes(zstd.compress(plain.read_bytes())[:-100])
    found = read("cut.zst")
    assert 5000 < len(losses(found["."])) < 10_000
    assert "cut or corrupt" in messages(found)
