import bz2
import gzip
import lzma
import os
import sys
from pathlib import Path

import pytest

import tbbridge
from tbbridge import DamageError, NoCurvesError, Reporter, SourceError
from tests.bridges.trees import event_log, messages, text_log
from tests.support import cli, run_of, zstd


def read(source, **options):
    return tbbridge.read(source, reporter=Reporter(), **options)


def losses(run):
    return run.series["loss"].values.tolist()


@pytest.mark.parametrize("source", ["runs", "runs/", "./runs", "runs//", "runs/a/..", Path("runs")])
def test_runs_are_named_by_their_folder_below_the_source(source):
    for folder in ("runs", "runs/a", "runs/a/eval", "runs/.hidden/b"):
        event_log(folder)
    assert list(read(source)) == [".", ".hidden/b", "a", "a/eval"]


def test_several_sources_go_under_their_common_parent():
    event_log("x/one/train"), event_log("x/two"), text_log("x/logs/three.log")
    assert list(read(["x/one", "x/two", "x/logs/three.log"])) == ["one/train", "two", "logs/three"]


def test_files_of_one_run_given_one_by_one_are_one_run_in_name_order():
    late = event_log("run", [2.0], name="events.out.tfevents.2.h")
    early = event_log("run", [1.0], name="events.out.tfevents.1.h")
    assert losses(read([late, early])["."]) == [1, 2]


def test_a_file_reached_through_two_sources_is_read_once():
    file = event_log("runs/a")
    assert losses(read(["runs", "runs/a", file, "./runs"])["a"]) == [3, 2, 1]


@pytest.mark.parametrize(
    ("file", "run"),
    [("train.log", "train"), ("nohup.out", "nohup"), ("lr0.001", "lr0.001"), ("job.o1234", "job.o1234")],
)
def test_a_text_log_is_named_by_its_path_without_the_suffix(file, run):
    assert list(read(text_log(file))) == [run]


def test_a_collision_names_both_and_the_way_out():
    text_log("logs/a.log"), text_log("logs/a.out")
    with pytest.raises(SourceError, match=r"a\.log.*a\.out.*--as"):
        read("logs")


def test_the_same_name_twice_joins_sources():
    event_log("first", [1.0]), event_log("first/eval", [5.0]), event_log("second", [2.0]), text_log("b.log")
    runs = read({"job": ["first", "second"], "other": "b.log"})
    assert list(runs) == ["job", "job/eval", "other"]
    assert losses(runs["job"]) == [1, 2]


def test_as_on_the_command_line():
    text_log("a.log"), text_log("b.log")
    table = cli("convert", "--as", "x", "a.log", "--as", "x", "b.log", "--to", "csv", "-o", "-").stdout
    assert table.count("\nx,loss,") == 8


def test_a_tables_own_run_names_stand_when_it_is_alone():
    event_log("runs"), event_log("runs/a")
    tbbridge.convert("runs", "all.csv")
    text_log("b.log")
    assert list(read("all.csv")) == [".", "a"]
    assert list(read(["all.csv", "b.log"])) == ["all", "all/a", "b"]


def test_flatten_folds_children_and_phase_folders():
    event_log("runs/a"), event_log("runs/a/eval"), event_log("runs/k/train"), event_log("runs/k/validation")
    runs = read("runs", flatten=True)
    assert {name: list(run.series) for name, run in runs.items()} == {
        "a": ["loss", "eval/loss"],
        "k": ["train/loss", "validation/loss"],
    }


def test_an_event_logs_console_is_named_and_can_be_read_too():
    event_log("runs/a"), text_log("runs/train.log")
    runs = read("runs")
    assert list(runs) == ["a"]
    assert "train.log" in messages(runs)
    assert "--from tfevents,log" in messages(runs)
    assert list(read("runs", from_format="log")) == ["train"]
    assert list(read("runs", from_format="tfevents,log")) == ["a", "train"]


def test_text_without_curves_in_a_folder_is_passed_over():
    text_log("logs/a.log")
    Path("logs/notes.txt").write_text("remember the milk\n")
    runs = read("logs")
    assert list(runs) == ["a"]
    assert "notes.txt: holds no curves" in messages(runs)


@pytest.mark.parametrize("to_format", ["tfevents", "columns", "csv", "parquet", "hdf5", "jsonl", "visualdl"])
def test_a_default_output_is_never_mistaken_for_input(to_format):
    text_log("train.log")
    report = tbbridge.convert("train.log", to_format=to_format)
    runs = read(".")
    assert list(runs) == ["train"]
    assert runs["train"] == read("train.log")["train"]
    assert report.output in messages(runs)
    assert list(read(report.output)) == ["train"]


def test_an_output_inside_its_source_is_not_read_the_next_time():
    event_log("runs/a")
    for _ in range(2):
        report = tbbridge.convert("runs", "runs/vdl", to_format="visualdl", force=True)
    assert [run.name for run in report.runs] == ["a"]


def test_a_run_written_into_a_tree_on_purpose_is_found():
    event_log("runs/a"), text_log("old.log")
    tbbridge.convert("old.log", "runs/legacy", to_format="tfevents")
    assert list(read("runs")) == ["a", "legacy/old"]


def test_renamed_event_files_are_found_by_content():
    event_log("runs/a", name="metrics.dat")
    assert losses(read("runs")["a"]) == [3, 2, 1]


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [(".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress), (".zst", zstd.compress)],
)
def test_compressed_files_read_as_if_plain(suffix, pack):
    for plain in (event_log("run"), text_log("train.log")):
        packed = Path(f"{plain}{suffix}")
        packed.write_bytes(pack(plain.read_bytes()))
        assert read(packed) == read(plain)


def test_a_cut_compressed_file_is_salvaged():
    plain = event_log("run", [float(number) for number in range(5000)])
    Path("cut.gz").write_bytes(gzip.compress(plain.read_bytes())[:-2000])
    runs = read("cut.gz")
    assert 4000 < len(losses(runs["."])) < 5000
    assert "compressed data is cut" in messages(runs)
    with pytest.raises(DamageError):
        read("cut.gz", strict=True)


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("events.out.tfevents.1.h", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        ("._events.out.tfevents.1.h", b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X", "AppleDouble"),
        ("events.out.tfevents.1.h", b"", "empty file"),
    ],
)
def test_files_that_only_have_a_logs_name_are_called_what_they_are(name, content, what):
    event_log("run")
    Path("run", name).write_bytes(content)
    runs = read("run")
    assert losses(runs["."]) == [3, 2, 1]
    assert what in messages(runs)
    assert what in cli("ls", f"run/{name}", status=1).stderr


def test_links_are_followed_once_and_loops_end():
    event_log("runs/run7"), event_log("elsewhere")
    os.symlink("run7", "runs/latest"), os.symlink(".", "runs/loop"), os.symlink("../elsewhere", "runs/far")
    assert list(read("runs")) == ["far", "run7"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_name_that_is_not_utf8_still_converts():
    event_log("runs/x")
    os.rename(b"runs/x", b"runs/caf\xe9")
    assert "\ncaf\\xe9,loss," in cli("convert", "runs", "--to", "csv", "-o", "-").stdout


def test_standard_input_in_any_format():
    for file in (event_log("run"), text_log("train.log")):
        done = cli("convert", "-", "--to", "csv", "-o", "-", input=file.read_bytes(), text=False)
        assert b",loss,2," in done.stdout
    assert b"\nstdin,loss," in done.stdout


def test_nothing_to_read_is_an_error():
    os.mkdir("empty")
    with pytest.raises(NoCurvesError, match="found no logs"):
        read("empty")
    with pytest.raises(SourceError, match="no such file"):
        read("absent")
    Path("noise").write_bytes(bytes(range(256)) * 4)
    with pytest.raises(SourceError, match="--from"):
        read("noise")


def test_two_kinds_of_event_log_in_one_folder_are_refused_before_any_work():
    event_log("runs/a"), event_log("runs/z")
    tbbridge.convert("runs/z", "runs/z", to_format="visualdl")
    with pytest.raises(SourceError, match="--from tfevents or --from visualdl"):
        next(tbbridge.iter_runs("runs"))


def test_an_option_of_one_format_settles_a_doubtful_file():
    Path("a.txt").write_text("step loss\n1 0.5\n2 0.4\n3 0.3\n")
    assert list(read("a.txt", pattern=r"(?P<step>\d+) (?P<cost>\S+)")["a"].series) == ["cost"]


def test_our_table_cut_in_its_last_number_is_noted():
    Path("a.csv").write_text("run,tag,step,wall_time,value\na,x,0,,0.25\na,x,1,,0.")
    assert "no line end" in messages(read("a.csv"))


def test_an_option_that_no_format_in_the_sources_takes_gets_a_note():
    tbbridge.write(run_of(loss=[1]), "events", to_format="tfevents")
    Path("a.csv").write_text("step;loss\n1;0.5\n2;0.25\n")
    (note,) = tbbridge.read("events", delimiter=";").notices
    assert "--delimiter is for reading" in note.message and "no effect on tfevents" in note.message
    for result in (tbbridge.read(["events", "a.csv"], delimiter=";"), tbbridge.diff("events", "a.csv", delimiter=";")):
        assert not any("no effect" in notice.message for notice in result.notices)


@pytest.mark.parametrize(("suffix", "module"), [("zst", zstd), ("bz2", bz2)])
def test_a_log_that_is_cut_in_its_first_compressed_block_is_not_called_empty(suffix, module):
    text_log("whole.log")
    cut = module.compress(Path("whole.log").read_bytes())[:-20]
    Path(f"corpus.txt.{suffix}").write_bytes(cut)
    assert list(read(".", strict=True)) == ["whole"]
    Path(f"train.log.{suffix}").write_bytes(cut)
    for source in (".", f"train.log.{suffix}"):
        with pytest.raises(DamageError, match=r"train\.log.*compressed data is cut"):
            read(source, strict=True)


@pytest.mark.parametrize("name", ["runs.zip", "runs.tar.gz", "book.xlsx"])
def test_a_web_page_in_place_of_a_download_is_not_read_as_a_log(name):
    Path(name).write_text("<!DOCTYPE html>\n<html><body>Error 404</body></html>\n")
    assert "is a web page" in cli("ls", name, status=1).stderr
