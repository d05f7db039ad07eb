"""A log or table that is cut at any byte of its last line gives only points that the whole file has."""

from pathlib import Path

import pytest

import tbbridge
from tbbridge import NoticeKind, Reporter
from tbbridge.formats.conventions.endings import is_cut
from tests.support import cli

OUR_COLUMNS = '# tbbridge columns 1\n# run: "r"\n# tag: "lr"\n# type: float64\n# step wall_time value\n'
#: The name of a file, its header, and its lines.
SAMPLES = {
    "exponent": ("a.log", "", "step {step} loss {loss:.4f} lr {lr:.2e}"),
    "decimals": ("a.log", "", "2024-05-06 07:08:{i:02} INFO step={step}, lr={lr:.3g}, loss={loss:.4f}"),
    "units": ("a.log", "", "iter {step}: loss {loss:.4f}, time {ms:.1f}ms, tokens {tokens}"),
    "colours": ("a.log", "", "step {step} loss \x1b[1m{loss:.4f}\x1b[22m lr \x1b[1m{lr:.2e}\x1b[22m"),
    "averages": ("a.log", "", "Epoch: [{i}][{step}/5000] Loss {loss:.4f} ({ms:.4f}) Acc@1 {ms:.3f}"),
    "decimal commas": ("a.log", "", "step {step} lr {lr:.2e} loss {comma}"),
    "rows in a log": ("a.log", "Starting run 7: lr=0.1\nstep   loss     lr\n", "{step}   {loss:.4f}   {lr:.2e}"),
    "csv": ("a.csv", "step,loss,lr\n", "{step},{loss:.4f},{lr:.2e}"),
    "negative": ("a.tsv", "step\tlr\treward\n", "{step}\t{lr:.3g}\t-{ms:.3f}"),
    "semicolons": ("a.csv", "step;loss\n", "{step};{comma}"),
    "quotes": ("a.csv", '"step","loss"\n', '"{step}","{loss:.4f}"'),
    "long": ("a.csv", "tag,step,value\n", "loss,{step},{loss:.4f}\nlr,{step},{lr:.2e}"),
    "run last": ("a.csv", "step,loss,run\n", "{step},{loss:.4f},adam"),
    "step last": ("a.csv", "loss,step\n", "{loss:.4f},{step}"),
    "date last": ("a.csv", "step,loss,time\n", "{step},{loss:.4f},2024-05-16 07:08:{i:02}"),
    "blanks": ("a.txt", "step loss lr\n", "{step} {loss:.4f} {lr:.2e}"),
    "no header": ("lr.txt", "", "{step} {lr:.18e}"),
    "our csv": ("a.csv", "run,tag,step,wall_time,value\n", "r,lr,{step},,{lr:.3g}"),
    "our columns": ("a.txt", OUR_COLUMNS, "{step} nan {lr:.3g}"),
    "json lines": ("a.jsonl", "", '{{"step": {step}, "lr": {lr:.3g}}}'),
}


def text_of(sample):
    _, header, line = SAMPLES[sample]
    numbers = [
        {"i": i, "step": 100 * i, "loss": 2.3456 / i, "lr": 4.277e-4 / i, "ms": 95.676 + i / 500, "tokens": 4096 * i}
        for i in range(1, 14)
    ]
    return header + "".join(line.format(**n, comma=f"{n['loss']:.4f}".replace(".", ",")) + "\n" for n in numbers)


def read(name, text):
    Path(name).write_text(text)
    runs = tbbridge.read(name, reporter=Reporter())
    points = {
        (run.name, tag, step, str(time), value)
        for run in runs.values()
        for tag, series in run.series.items()
        for step, time, value in zip(series.steps, series.wall_times, series.values, strict=True)
    }
    return points, runs.notices


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_cut_at_any_byte_invents_no_point_and_costs_no_earlier_one(sample):
    name, text = SAMPLES[sample][0], text_of(sample)
    start = text.rindex("\n", 0, -1) + 1
    earlier, whole = read(name, text[:start])[0], read(name, text)[0]
    for end in range(start + 1, len(text)):
        points, notices = read(name, text[:end])
        assert earlier <= points <= whole, text[start:end]
        assert not [notice for notice in notices if notice.is_warning], text[start:end]
    assert points == whole != earlier


@pytest.mark.parametrize("sample", ["exponent", "csv", "blanks"])
def test_only_the_cut_number_is_left_out_and_a_note_names_it(sample):
    points, notices = read(SAMPLES[sample][0], text_of(sample).removesuffix("e-05\n"))
    assert {tag for _, tag, step, _, _ in points if step == 1300} == {"loss"}
    assert ["'3.29' looks cut" in each.message for each in notices if each.kind is NoticeKind.CUT_TAIL] == [True]


@pytest.mark.parametrize(
    "values",
    [
        "0.125 0.25 0.375 0.5",
        "0.693 0.512 0.41",
        "0.391 0.335 0.293 0.261 0.235 0.213 0.195 0.18",
        "8e-05 9e-05 0.0001",
        "2e-05 1e-05 0.0",
        "0.001 0.0001 1e-05",
        "120 104 131 117 109 140 125 98",
        "0.9 0.95 1",
        "0.5000 0.2500 nan",
        "1.5s 1.2s 950ms",
        "0.5",
    ],
)
def test_a_whole_value_may_be_shorter_than_those_before(values):
    *earlier, last = values.split()
    assert not is_cut(last, earlier[::-1])


@pytest.mark.parametrize(
    "values", ["0.5120 0.43", "0.00011 0.0001 9.8", "0.001 0.001 0.00", "0.6931471805599453 0.5108256237659907 0.43"]
)
def test_few_values_can_show_a_cut(values):
    *earlier, last = values.split()
    assert is_cut(last, earlier[::-1])


def test_another_number_of_the_line_can_prove_fixed_decimals():
    assert is_cut("0.43", ["0.512"], "acc 0.250 loss 0.512")
    assert not is_cut("0.43", ["0.512"], "07:08:09.250 loss 0.512")


def test_a_followed_pipe_that_ends_inside_a_number():
    text = text_of("exponent").removesuffix("e-05\n")
    done = cli("convert", "-", "--follow", "-o", "out.csv", input=text)
    assert "'3.29' looks cut" in done.stderr
    series = tbbridge.read("out.csv")["stdin"].series
    assert (len(series["loss"]), len(series["lr"])) == (13, 12)
