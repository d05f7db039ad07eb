"""Logs, tables and JSON read the same in every encoding that the docs list, and a guess is named."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import tbbridge
from tbbridge import formats
from tbbridge.formats.inputs import Context
from tbbridge.notices import Reporter
from tests.formats.log.helpers import FOUR, pairs
from tests.formats.tables.helpers import Read

NAMES = {
    "gbk": ["损失", "损失 准确率", "训练损失 验证损失 学习率", "精度 奖励", "误差", "测试集准确率"],
    "big5": ["損失", "損失 準確率", "訓練損失 驗證損失 學習率", "精度 獎勵", "誤差", "測試準確率"],
    "shift_jis": ["損失", "テストの損失", "損失 精度", "訓練損失 検証損失 学習率", "正解率", "ロス"],
    "euc_kr": ["손실", "손실 정확도", "훈련손실 검증손실 학습률", "정확도", "보상", "오차"],
    "cp1251": ["Потери", "потери точность", "ошибка", "награда", "втрати точність", "лосс"],
    "cp1252": ["pérdida", "précision qualité", "qualité", "Güte", "Größe Verlust", "acurácia função"],
}
SAMPLES = [(encoding, names.split()) for encoding, samples in NAMES.items() for names in samples]


def log(names):
    return "".join(f"step {step} " + " ".join(f"{name}: {value}" for name in names) + "\n" for step, value in FOUR)


def table(names):
    return f"step,{','.join(names)}\n" + "".join(f"{step}" + f",{value}" * len(names) + "\n" for step, value in FOUR)


def json_lines(names):
    records = ({"step": step, **dict.fromkeys(names, value)} for step, value in FOUR)
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def columns(names):
    return "# " + table(names).replace(",", " ")


each_kind = pytest.mark.parametrize(
    ("write", "file"), [(log, "t.log"), (table, "t.csv"), (json_lines, "t.jsonl"), (columns, "t.dat")]
)


def followed(pieces):
    follower, reporter = formats.get("log").open_follower("t.log", Context(Reporter(), {})), Reporter()
    for piece in pieces:
        follower.feed(piece)
    curves = {tag: pairs(series) for tag, series in follower.snapshot(reporter).series.items()}
    return curves, " ".join(notice.message for notice in reporter.notices)


@each_kind
@pytest.mark.parametrize(("encoding", "names"), SAMPLES)
def test_a_legacy_encoding_is_read_and_named(encoding, names, write, file):
    read = Read(write(names).encode(encoding), file)
    assert (read.curves, read.warnings) == (dict.fromkeys(names, FOUR), [])
    assert "read as " in read.notes and "--encoding" in read.notes


@pytest.mark.parametrize(("encoding", "name"), [("gbk", "奖励"), ("big5", "驗證"), ("euc_kr", "훈련")])
def test_a_wrong_guess_from_one_short_name_costs_no_point_and_can_be_corrected(encoding, name):
    data = table([name]).encode(encoding)
    read = Read(data)
    assert list(read.curves.values()) == [FOUR] and "--encoding" in read.notes
    assert Read(data, encoding=encoding).curves == {name: FOUR}


@each_kind
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
def test_a_wide_encoding_is_read_and_named(encoding, write, file):
    read = Read(write(["loss", "损失", "потери"]).encode(encoding), file)
    assert (read.curves, read.warnings) == ({"loss": FOUR, "损失": FOUR, "потери": FOUR}, [])
    assert f"read as {encoding} (--encoding" in read.notes


@each_kind
@pytest.mark.parametrize(("encoding", "given"), [("utf-8", None), ("utf-8-sig", None), ("koi8_r", "koi8_r")])
def test_utf8_and_a_given_encoding_need_no_note(encoding, given, write, file):
    read = Read(write(["потери"]).encode(encoding), file, encoding=given)
    assert (read.curves, read.warnings) == ({"потери": FOUR}, [])
    assert "--encoding" not in read.notes


@each_kind
@pytest.mark.parametrize("wrong", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(wrong, write, file):
    with pytest.raises(tbbridge.TbbridgeError, match="unknown encoding"):
        Read(write(["loss"]), file, encoding=wrong)


@pytest.mark.parametrize(("write", "file"), [(log, "t.log"), (table, "t.csv"), (json_lines, "t.jsonl")])
@pytest.mark.parametrize("name", ["loss", "损失", "pérdida"])
@pytest.mark.parametrize("stray", [b"\xff", b"\xe9", b"\xe2\x96"])
def test_a_stray_byte_costs_no_point_and_garbles_no_name(stray, name, write, file):
    data = write([name]).encode()
    start = data.rindex(b"\n", 0, data.index(b"0.375")) + 1
    line = data[start : data.index(b"\n", start)].decode()
    for at in range(len(line) + 1):
        if at and at < len(line) and set(line[at - 1 : at + 1]) <= set("0123456789."):
            continue
        cut = start + len(line[:at].encode())
        read = Read(data[:cut] + stray + data[cut:], file)
        assert read.curves == {name: FOUR}, line[:at]
        assert "is not valid utf-8" in read.notes + " ".join(read.warnings)


def test_a_stray_byte_inside_a_number_makes_no_other_number():
    read = Read(table(["loss"]).encode().replace(b"0.375", b"0.3\xff5"))
    assert read.curves == {"loss": [(1, 0.125), (2, 0.25), (4, 0.5)]}
    assert "line 4" in read.warnings[-1]


@each_kind
def test_a_block_of_zero_bytes_costs_no_point(write, file):
    *first, last = write(["损失"]).encode().splitlines(keepends=True)
    read = Read(b"".join([*first, b"\0" * 4096, last]), file)
    assert (read.curves, read.warnings) == ({"损失": FOUR}, [])


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "big5"])
def test_terminal_codes_do_not_hide_the_encoding(encoding):
    text = log(["損失" if encoding == "big5" else "损失"])
    coloured = text.replace("step", "\x1b[1;32mstep\x1b[0m").replace("\n", "\x1b[K\x07\n")
    assert Read(coloured.encode(encoding), "t.log").curves == Read(text, "t.log").curves


def test_a_gbk_table_is_gbk_even_in_rows_that_could_be_utf8():
    assert "模式".encode("gbk").decode()
    text = "step,tag,value\n" + "".join(f"{step},{tag},{value}\n" for step, value in FOUR for tag in ("准确率", "模式"))
    assert Read(text.encode("gbk")).curves == {"准确率": FOUR, "模式": FOUR}


def test_garbage_below_a_header_in_utf8_leaves_its_names_alone():
    read = Read(table(["pérdida"]).encode() + b"\xde\xfe\xbe\xef\xbe\n")
    assert read.curves == {"pérdida": FOUR}


def test_lines_in_utf8_and_in_gbk_may_share_a_log():
    read = Read(log(["准确率"]).encode() + log(["损失"]).encode("gbk"), "t.log")
    assert read.curves == {"准确率": FOUR, "损失": FOUR}


@pytest.mark.parametrize("encoding", [*NAMES, "utf-16", "utf-16-be", "utf-32"])
def test_a_followed_log_may_arrive_byte_by_byte(encoding):
    name = NAMES.get(encoding, ["损失"])[0]
    data = ("starting\n" + log([name])).encode(encoding)
    curves, notes = followed(data[at : at + 1] for at in range(len(data)))
    assert curves == {name: FOUR}
    assert "--encoding" in notes


def test_a_stray_byte_in_a_followed_log_settles_no_encoding():
    lines = log(["loss"]).encode().replace(b"loss: 0.25", b"\x80loss: 0.25").splitlines(keepends=True)
    curves, _ = followed([*lines, log(["損失"]).encode("big5")])
    assert curves == {"loss": FOUR, "損失": FOUR}


def test_the_first_foreign_name_may_come_after_the_first_block(monkeypatch):
    monkeypatch.setattr("tbbridge.formats.log.reader.BLOCK_SIZE", 1 << 12)
    assert Read(("starting\n" * 10_000 + log(["損失"])).encode("big5"), "t.log").curves == {"損失": FOUR}


def test_utf8_does_not_load_the_detector():
    Path("runs").mkdir()
    Path("runs/ascii.log").write_bytes(b"\0" * 5000 + log(["loss"]).encode())
    Path("runs/long.log").write_bytes(("x" + "损失\n" * 20_000 + log(["损失"])).encode())
    Path("runs/table.csv").write_bytes(table(["loss", "损失"]).encode("utf-8-sig"))
    Path("runs/lines.jsonl").write_bytes(json_lines(["loss", "损失"]).encode())
    script = "import glob, sys, tbbridge; print(len(tbbridge.read(glob.glob('runs/*'))), 'chardet' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120).stdout.split() == [
        b"4",
        b"False",
    ]
