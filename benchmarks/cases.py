"""What is compared with what, and the goal for each."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.inputs import EVENT_FILE
from benchmarks.long_logs import LAYOUTS
from benchmarks.measuring import ROOT, TBBRIDGE, Inputs, Measure, check_agreement, fastest, process, program
from benchmarks.programs import FACTOR, RESCALED_TAG

MILLION = 1_000_000


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    result: str
    goal: str
    met: bool


def _time(measure: Measure) -> str:
    return f"{measure.seconds:.3g} s"


def _megabytes(measure: Measure) -> str:
    return f"{measure.peak_bytes / 1e6:,.0f} MB"


def _faster(work: str, peer: str, goal: int, ours: Measure, theirs: Measure) -> Row:
    check_agreement(ours.answer, theirs.answer)
    ratio = theirs.seconds / ours.seconds
    return Row(
        work,
        _time(ours),
        f"{peer}, {_time(theirs)}",
        f"{ratio:.{int(ratio < 10)}f}x as fast",
        f"{goal}x",
        ratio >= goal,
    )


def _within(work: str, peer: str, goal: float, ours: Measure, theirs: Measure) -> Row:
    ratio = ours.seconds / theirs.seconds
    return Row(
        work, _time(ours), f"{peer}, {_time(theirs)}", f"{ratio:.2f}x the time", f"at most {goal}x", ratio <= goal
    )


def read(inputs: Inputs) -> Iterator[Row]:
    for kind, encoding in (("scalars", "`simple_value`"), ("tensors", "TF2 tensors")):
        folder = inputs.get(kind, MILLION)
        measures = fastest(partial(program, "tbbridge_read", folder), partial(program, "rust_loader", folder))
        yield _faster(f"read 1M scalars, {encoding}", "TensorBoard's Rust loader", 15, *measures)


def csv(inputs: Inputs) -> Iterator[Row]:
    folder = inputs.get("scalars", MILLION)

    def to_csv(convert: Callable[[object], Measure]) -> Measure:
        output = inputs.scratch("out.csv")
        return convert(output)._replace(answer=program("csv_answer", output).answer)

    ours, theirs = fastest(
        lambda: to_csv(lambda output: process(TBBRIDGE, "convert", folder, "-o", output)),
        lambda: to_csv(lambda output: program("tbparse_csv", folder, output, whole=True)),
    )
    yield _faster("1M scalars to CSV, whole process", "tbparse", 30, ours, theirs)
    share = ours.peak_bytes / theirs.peak_bytes
    yield Row(
        "its memory", _megabytes(ours), f"tbparse, {_megabytes(theirs)}", f"{share:.0%}", "at most 20%", share <= 0.2
    )


def rescale(inputs: Inputs) -> Iterator[Row]:
    def on_a_copy(edit: Callable[[object], Measure]) -> Measure:
        folder = shutil.copytree(inputs.get("scalars", MILLION), inputs.scratch("run"))
        return edit(folder / EVENT_FILE)._replace(answer=program("tbbridge_read", folder).answer)

    measures = fastest(
        lambda: on_a_copy(lambda file: process(TBBRIDGE, "rescale", file, RESCALED_TAG, FACTOR)),
        lambda: on_a_copy(lambda file: program("tensorflow_rescale", file, whole=True)),
    )
    yield _faster("rescale one tag of 1M scalars in place, whole process", "a TensorFlow loop", 100, *measures)


def write(inputs: Inputs) -> Iterator[Row]:
    arguments = (inputs.scratch("written"), inputs.count(MILLION))
    for to_format, peer, name in (
        ("tfevents", "tensorboardx_write", "tensorboardX"),
        ("visualdl", "visualdl_write", "visualdl's LogWriter"),
    ):
        measures = fastest(
            partial(program, "tbbridge_write", *arguments, to_format), partial(program, peer, *arguments)
        )
        yield _faster(f"write 1M scalars as {to_format}", name, 100, *measures)


def visualdl(inputs: Inputs) -> Iterator[Row]:
    folder = inputs.get("visualdl", MILLION)
    measures = fastest(partial(program, "tbbridge_read", folder), partial(program, "visualdl_read", folder))
    yield _faster("read 1M scalars, VisualDL 2.x", "visualdl's LogReader", 30, *measures)


def wandb(inputs: Inputs) -> Iterator[Row]:
    (file,) = inputs.get("wandb", MILLION).glob("wandb/*/*.wandb")
    measures = fastest(*(partial(program, name, file, whole=True) for name in ("tbbridge_read", "wandb_read")))
    yield _faster("read 1M points of W&B, whole process", "the client's record reader", 5, *measures)


def aggregate(inputs: Inputs) -> Iterator[Row]:
    whole, tenth = (inputs.get("seeds", count) for count in (600, 60))
    ours, small, theirs = fastest(
        partial(program, "tbbridge_aggregate", whole),
        partial(program, "tbbridge_aggregate", tenth),
        partial(program, "numpy_aggregate", whole),
    )
    yield _faster("read and aggregate 600 seeds with different steps", "a loop of `numpy.interp`", 1, ours, theirs)
    yield _within("its growth", "a tenth of them", 15, ours, small)


def follow(inputs: Inputs) -> Iterator[Row]:
    log = inputs.scratch("train.log")
    process(sys.executable, "-m", "benchmarks.long_logs", log, "timestamps", inputs.count(1000 * MILLION))
    plain, piped, tailed = (log.with_name(name) for name in ("plain", "piped", "tailed"))
    convert = (TBBRIDGE, "convert", "--to", "tfevents", "-o")
    theirs, answer = process(*convert, plain, log), program("tbbridge_read", plain).answer

    def size_of(folder: Path) -> int:
        return sum(file.stat().st_size for file in folder.glob("**/events*"))

    for source, output, command, until in (
        ("a pipe", piped, ("sh", "-c", 'cat "$0" | "$@" > /dev/null', log, *convert, piped, "-"), None),
        ("a file", tailed, (*convert, tailed, log), lambda: size_of(tailed) >= size_of(plain)),
    ):
        ours = process(*command, "--follow", until=until)
        check_agreement(program("tbbridge_read", output).answer, answer)
        ratio = ours.peak_bytes / theirs.peak_bytes
        work, against = f"`--follow` 15M points in {source}", f"`convert`, {_megabytes(theirs)}"
        yield Row(work, _megabytes(ours), against, f"{ratio:.2f}x the memory", "at most 1.1x", ratio <= 1.1)
    shutil.rmtree(log.parent)


def text(inputs: Inputs) -> Iterator[Row]:
    log = inputs.get("fluid", MILLION) / "train.log"
    measures = fastest(
        partial(program, "tbbridge_read", log, "loss", "accucacys/0", "accucacys/1"),
        partial(program, "split_and_float", log),
    )
    yield _faster("read a Fluid log of 1M lines, no options", "a split-and-float loop for that format", 1, *measures)


def megatron(inputs: Inputs) -> Iterator[Row]:
    lines = 480_000
    log = inputs.get("megatron", lines) / "train.log"
    listed, converted, summed = fastest(
        partial(process, TBBRIDGE, "ls", log),
        partial(_to_tfevents, inputs, log),
        partial(process, "awk", "{ for (i = 1; i <= NF; i++) sum += $i } END { print sum }", log),
    )
    answer = program("tbbridge_read", log, "lm loss").answer
    check_agreement(answer and answer[:1], [inputs.count(lines)])
    peer = f"`{Path(shutil.which('awk') or 'awk').resolve().name}` summing its fields"
    yield _within("`ls` of a Megatron log of 125 MB, whole process", peer, 0.6, listed, summed)
    yield _within("the same log to tfevents", peer, 0.6, converted, summed)


def _to_tfevents(inputs: Inputs, log: Path) -> Measure:
    return process(TBBRIDGE, "convert", log, "--to", "tfevents", "-o", inputs.scratch("out"))


def images(inputs: Inputs) -> Iterator[Row]:
    folder = inputs.get("images", 10_000)
    ours, theirs = fastest(
        partial(program, "tbbridge_read", folder), partial(program, "read_bytes", folder / EVENT_FILE)
    )
    check_agreement(ours.answer and ours.answer[:1], [5 * inputs.count(10_000)])
    yield _within("scalars out of 2 GB of images", "reading the bytes", 2, ours, theirs)
    yield Row("its memory", _megabytes(ours), "", "", "under 200 MB", ours.peak_bytes < 200e6)


def media(inputs: Inputs) -> Iterator[Row]:
    folder = inputs.get("images", 10_000)
    ours, theirs = fastest(
        partial(program, "tbbridge_convert_images", folder), partial(program, "copy_file", folder / EVENT_FILE)
    )
    check_agreement(ours.answer, [inputs.count(10_000)])
    yield _within("2 GB of images to VisualDL", "copying the file to disk", 3, ours, theirs)
    yield Row("its memory", _megabytes(ours), "", "", "under 200 MB", ours.peak_bytes < 200e6)


def start(inputs: Inputs) -> Iterator[Row]:
    imports = "import numpy, click"
    baseline = partial(process, sys.executable, "-c", imports)
    measures = fastest(partial(process, TBBRIDGE, "ls", inputs.get("many_runs", 1)), baseline, rounds=40)
    yield _within("`ls` of a small run, whole process", f"`{imports}`", 1.5, *measures)
    logs = sorted((ROOT / "fixtures/logs").glob("*/*.log"))
    theirs, *ours = fastest(baseline, *(partial(_to_tfevents, inputs, log) for log in logs), rounds=12)
    ranked = sorted(zip(ours, logs, strict=True))
    for work, (measure, log) in (
        (f"a small log to tfevents, whole process, the median of {len(logs)}", ranked[len(logs) // 2]),
        ("the slowest of them", ranked[-1]),
    ):
        yield _within(f"{work} ({log.parent.name}/{log.name})", f"`{imports}`", 2, measure, theirs)


def growth(inputs: Inputs) -> Iterator[Row]:
    for kind, count, noun in (("many_runs", 2000, "small runs"), ("many_tags", 20_000, "tags in one run")):
        whole, tenth = (inputs.get(kind, size) for size in (count, count // 10))
        for work, name, *arguments in (("read", "tbbridge_read"), ("convert to CSV", "tbbridge_convert", "csv")):
            ours, small = fastest(*(partial(program, name, folder, *arguments) for folder in (whole, tenth)))
            check_agreement(ours.answer and ours.answer[:1], small.answer and [10 * small.answer[0]])
            yield _within(f"{work}: {count:,} {noun}", "a tenth of them", 12, ours, small)


def ten_million(inputs: Inputs) -> Iterator[Row]:
    folders = [inputs.get("scalars", count) for count in (10 * MILLION, MILLION)]
    ours, small = fastest(*(partial(program, "tbbridge_read", folder) for folder in folders))
    check_agreement(ours.answer and ours.answer[:1], [inputs.count(10 * MILLION)])
    yield _within("read 10M scalars", "1M", 12, ours, small)
    each = ours.peak_bytes / inputs.count(10 * MILLION)
    yield Row("its memory", _megabytes(ours), "", f"{each:.0f} bytes a scalar", "at most 60", each <= 60)


def _beyond_points(what: str, goal: int, inputs: Inputs, maker: str, kinds: Iterable[str]) -> Row:
    """The memory for 1 GB to tfevents, for the worst of the `kinds` of file that the module `maker` writes."""
    measured = []
    for kind in kinds:
        path = inputs.scratch("long") / f"train{Path(kind).suffix or '.log'}"
        path.parent.mkdir()
        process(sys.executable, "-m", f"benchmarks.{maker}", path, Path(kind).stem, inputs.count(1000 * MILLION))
        ours = program("tbbridge_convert", path, "tfevents")
        points = ours.answer[0] if ours.answer else 0
        measured.append((beyond := ours.peak_bytes - 24 * points, kind, points, ours))
        print(f"{kind}: {beyond / 1e6:,.0f} MB beyond its points", file=sys.stderr)
    beyond, kind, points, ours = max(measured)
    return Row(
        f"memory for {what} of 1 GB to tfevents, the worst of {len(measured)} layouts ({kind})",
        _megabytes(ours),
        f"its {points / MILLION:.1f}M points at 24 bytes, {24 * points / 1e6:,.0f} MB",
        f"{max(0, beyond) / 1e6:,.0f} MB more",
        f"at most {goal} MB",
        beyond <= goal * 1e6,
    )


def text_memory(inputs: Inputs) -> Iterator[Row]:
    yield _beyond_points("a log", 300, inputs, "long_logs", LAYOUTS)


def _table(inputs: Inputs, name: str, size: int) -> Path:
    path = inputs.scratch(name)
    process(sys.executable, "-m", "benchmarks.long_tables", path, path.stem, inputs.count(size))
    return path


def tables(inputs: Inputs) -> Iterator[Row]:
    for name, size, kind, module in (("ours.csv", 160, "CSV", "csv"), ("ours.jsonl", 296, "JSON lines", "json")):
        path, peer = _table(inputs, name, size * MILLION), f"pyarrow.{module}.read_{module}"
        check_agreement(program("tbbridge_read", path).answer, program("arrow_answer", path).answer)
        measures = fastest(
            partial(process, TBBRIDGE, "ls", path),
            partial(process, sys.executable, "-c", f"import pyarrow.{module}, sys; {peer}(sys.argv[1])", path),
        )
        yield _within(f"`ls` of 3M points in our {kind}, whole process", f"`{peer}`", 1.5, *measures)
    for name, size, work in (
        ("sparse.csv", 101 * MILLION, "a sparse wide CSV of 1,000 runs, 101 MB"),
        ("constant.parquet", 3 * MILLION, "a Parquet file of 3 MB with a constant text of 2 kB"),
    ):
        ours = program("tbbridge_convert", _table(inputs, name, size), "tfevents")
        yield Row(f"memory for {work}", _megabytes(ours), "", "", "at most 400 MB", ours.peak_bytes <= 400e6)


def table_memory(inputs: Inputs) -> Iterator[Row]:
    ours = ("ours.csv", "interleaved.csv", "awkward.csv", "awkward.jsonl")
    yield _beyond_points("our own table", 250, inputs, "long_tables", ours)
    others = ("narrow.csv", "wide.csv", "long.csv", "dated.csv", "wide.jsonl")
    yield _beyond_points("another program's table", 400, inputs, "long_tables", others)


CASES = {
    case.__name__: case
    for case in (
        read,
        csv,
        rescale,
        write,
        visualdl,
        wandb,
        text,
        megatron,
        tables,
        images,
        media,
        start,
        growth,
        aggregate,
        ten_million,
        text_memory,
        table_memory,
        follow,
    )
}
