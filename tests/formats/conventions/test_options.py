"""Every option has its effect on each format that accepts it."""

import datetime
import gzip
import json
import math
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import tbbridge
from tbbridge import formats
from tbbridge.notices import Reporter
from tests.formats.ipynb.helpers import code, notebook, printed
from tests.support import FIXTURES, require_module, run_of

NOON = 1705320000  # 2024-01-15 12:00 UTC
HOUR, DAY = 3600, 86400


def pairs(kind):
    return [(name, option.name) for name in formats.BUILT_IN for option in getattr(formats.get(name), kind)]


def read(path, form, **options):
    return tbbridge.read(path, from_format=form, reporter=Reporter(), **options)


def curves(path, form, **options):
    (run,) = read(path, form, **options).values()
    return run.series


def save(form, columns, *, delimiter=None, encoding="utf-8"):
    """Write these columns as another program would in this format, and return the path."""
    path = Path(f"history.{form}")
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    if form == "parquet":
        pq.write_table(pa.table(columns), path)
    elif form == "xlsx":
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for number, (name, cells) in enumerate(columns.items()):
                sheet.write_column(0, number, [name, *cells])
    elif form == "npy":
        np.save(path, np.rec.fromarrays(list(columns.values()), names=list(columns)))
    elif form == "npz":
        np.savez(path, **columns)
    elif form == "pickle":
        path.write_bytes(pickle.dumps(columns))
    elif form == "mat":
        require_module("scipy")
        import scipy.io

        scipy.io.savemat(path, columns)
    elif form == "hdf5":
        with h5py.File(path, "w") as file:
            file.update(columns)
    else:
        if form in ("json", "jsonl"):
            lines = [json.dumps(row, ensure_ascii=False) for row in rows]
        elif form in ("log", "ipynb"):
            lines = [row.pop("time", "") + "".join(f" {name}: {cell};" for name, cell in row.items()) for row in rows]
        else:
            between = delimiter or {"csv": ",", "tsv": "\t", "columns": " "}[form]
            table = [list(columns), *([str(cell) for cell in row.values()] for row in rows)]
            lines = [between.join(f'"{cell}"' if between in cell else cell for cell in cells) for cells in table]
        path.write_bytes(stored(form, "".join(line + "\n" for line in lines)).encode(encoding))
    return path


def stored(form, text):
    return notebook(code(printed(text), source="model.fit(x)")) if form == "ipynb" else text


def step(form):
    if form == "wandb":
        path = FIXTURES / "wandb" / "run-client-0.13.wandb"
        assert curves(path, form, step="val.top.1")["train/loss"].steps.tolist() == [0, 1, 2, 3, 4]
        return
    path = save(form, {"step": [1, 2, 3], "seen": [64, 128, 192], "loss": [0.5, 0.25, 0.125]})
    assert curves(path, form)["loss"].steps.tolist() == [1, 2, 3]
    assert curves(path, form, step="seen")["loss"].steps.tolist() == [64, 128, 192]


def time(form):
    path = save(form, {"step": [1, 2], "time": [NOON, NOON + 1], "ended": [NOON + 7, NOON + 9], "loss": [0.5, 0.25]})
    assert curves(path, form)["loss"].wall_times.tolist() == [NOON, NOON + 1]
    assert curves(path, form, time="ended")["loss"].wall_times.tolist() == [NOON + 7, NOON + 9]


def first_time(form, day, **options):
    path = save(form, {"time": [f"{day} 12:00:00", f"{day} 12:00:30"], "step": [1, 2], "loss": [0.5, 0.25]})
    return curves(path, form, **options)["loss"].wall_times[0]


def timezone(form):
    assert first_time(form, "2024-01-15") == NOON
    assert first_time(form, "2024-01-15", timezone="Asia/Shanghai") == NOON - 8 * HOUR


def date_order(form):
    assert first_time(form, "02/01/2024", date_order="dmy") == NOON - 13 * DAY
    assert first_time(form, "02/01/2024", date_order="mdy") == NOON + 17 * DAY


def date(form):
    assert first_time(form, "01/15") == datetime.datetime(2000, 1, 15, 12, tzinfo=datetime.timezone.utc).timestamp()
    assert first_time(form, "01/15", date="2024") == NOON


def decimal(form):
    path = save(form, {"step": [1, 2], "loss": ["4,125", "3,250"], "reward": ["1.500", "2.750"]})
    comma, point = curves(path, form, decimal="comma"), curves(path, form, decimal="point")
    assert (comma["loss"].values.tolist(), comma["reward"].values.tolist()) == ([4.125, 3.25], [1500, 2750])
    assert (point["loss"].values.tolist(), point["reward"].values.tolist()) == ([4125, 3250], [1.5, 2.75])


def encoding(form):
    path = save(form, {"step": [1, 2], "loss_ошибка": [0.5, 0.25]}, encoding="cp1251")
    assert list(curves(path, form, encoding="cp1251")) == ["loss_ошибка"]
    assert list(curves(path, form, encoding="latin-1")) == ["loss_îøèáêà"]


def delimiter(form):
    path = save(form, {"step": [1, 2], "loss": [0.5, 0.25]}, delimiter="~")
    with pytest.raises(tbbridge.TbbridgeError):
        curves(path, form)
    assert curves(path, form, delimiter="~")["loss"].values.tolist() == [0.5, 0.25]


def pattern(form):
    path = save(form, {"step": [1, 2], "loss": [0.5, 0.25]})
    assert list(curves(path, form)) == ["loss"]
    assert list(curves(path, form, pattern=r"loss: (?P<cost>[\d.]+)")) == ["cost"]


def dialect(form):
    path = save(form, {"step": [1, 2], "loss": [0.5, 0.25]})
    Path("mine.toml").write_text("[[line]]\nlike = 'step: %{step}; loss: %{cost};'\n")
    assert list(curves(path, form)) == ["loss"]
    assert list(curves(path, form, dialect="mine.toml")) == ["cost"]


def ignore(form):
    path = save(form, {"step": [1, 2, 3], "loss": [0.5, 0.25, 0.125]})
    assert curves(path, form)["loss"].steps.tolist() == [1, 2, 3]
    assert curves(path, form, ignore="step: 2")["loss"].steps.tolist() == [1, 3]


def every_redraw(form):
    bar = "Epoch {}: 50%|##  | {}/2 [00:01<00:01, 2.00it/s, loss=0.{}]"
    text = "".join(f"{bar.format(epoch, 1, epoch)}\r{bar.format(epoch, 2, 10 * epoch + 5)}\n" for epoch in (1, 2, 3))
    Path("train.log").write_bytes(stored(form, text).encode())
    assert curves("train.log", form)["loss"].values.tolist() == [0.15, 0.25, 0.35]
    assert curves("train.log", form, every_redraw=True)["loss"].values.tolist() == [0.1, 0.15, 0.2, 0.25, 0.3, 0.35]


def wandb_names(form):
    Path("wandb/offline-run-1").mkdir(parents=True)
    shutil.copy(FIXTURES / "wandb" / "run-client-0.13.wandb", "wandb/offline-run-1")
    assert list(read("wandb", form)) == ["offline-run-1"]
    assert list(read("wandb", form, wandb_names=True)) == ["offline-run-1/brisk-river-7"]


def write(form, path, name="run", **options):
    tbbridge.write(run_of(name, loss=[0.5], acc=[0.25]), path, to_format=form, reporter=Reporter(), **options)


def experiments(form, database):
    write(form, database, "first")
    write(form, database, "second", experiment="speech")
    assert list(read(database, form)) == ["first", "speech/second"]
    assert list(read(database, form, from_experiment="speech")) == ["second"]


def wide(form):
    write(form, "long")
    write(form, "wide", wide=True)
    for path, together in (("long", False), ("wide", True)):
        assert any("0.5" in line and "0.25" in line for line in Path(path).read_text().splitlines()) == together


def loss_file(form, folder, **options):
    write(form, folder, **options)
    (path,) = Path(folder).rglob("loss.txt")
    return path


def columns(form):
    assert np.array_equal(np.loadtxt(loss_file(form, "all")), [0, math.nan, 0.5], equal_nan=True)
    assert np.loadtxt(loss_file(form, "some", columns="value,step")).tolist() == [0.5, 0]


def no_header(form):
    assert "#" in loss_file(form, "with").read_text()
    assert "#" not in loss_file(form, "without", no_header=True).read_text()


#: For each option, a function that checks its effect on the format that it is given.
CASES = {
    **{case.__name__: case for case in (step, time, timezone, date_order, date, decimal, encoding, delimiter)},
    **{case.__name__: case for case in (pattern, dialect, ignore, every_redraw, wandb_names, wide, columns, no_header)},
    "experiment": experiments,
    "from_experiment": experiments,
}


@pytest.mark.parametrize(("form", "option"), pairs("read_options") + pairs("write_options"))
def test_the_option_has_its_effect(form, option, request):
    assert option in CASES, f"add a case that shows what {option} does in {form}"
    if form == "mlflow":
        require_module("mlflow")
        CASES[option](form, f"sqlite:///{shutil.copy(request.getfixturevalue('empty_database'), Path.cwd())}")
    else:
        CASES[option](form)


def test_formats_that_share_an_option_share_its_declaration():
    declared = {
        option for each in map(formats.get, formats.BUILT_IN) for option in each.read_options + each.write_options
    }
    assert sorted(option.name for option in declared) == sorted(CASES)


@pytest.mark.parametrize(("stated", "expected"), [(None, NOON - 8 * HOUR), ("UTC", NOON), ("Europe/Paris", NOON)])
def test_timezone_is_for_parquet_timestamps_that_state_none(stated, expected):
    path = save("parquet", {"time": pa.array([NOON, NOON + 1], pa.timestamp("s", stated)), "loss": [0.5, 0.25]})
    assert curves(path, "parquet", timezone="+08:00")["loss"].wall_times[0] == expected


@pytest.mark.parametrize(
    ("layout", "node", "attribute", "zone"),
    [
        ("fixed", "df/block0_values", "tz", b"Europe/Paris"),
        ("table", "df", "info", b"(dp0\nVvalues_block_1\np1\n(dp2\nVtz\np3\nVEurope/Paris\np4\nss."),
    ],
)
def test_timezone_is_for_pandas_dates_that_state_none(layout, node, attribute, zone):
    path = Path("history.h5")
    path.write_bytes(gzip.decompress((FIXTURES / "archives" / f"pandas-{layout}.h5.gz").read_bytes()))
    start = curves(path, "hdf5")["loss"].wall_times[0]
    assert curves(path, "hdf5", timezone="+08:00")["loss"].wall_times[0] == start - 8 * HOUR
    with h5py.File(path, "a") as file:
        file[node].attrs[attribute] = np.bytes_(zone)
    assert curves(path, "hdf5", timezone="+08:00")["loss"].wall_times[0] == start
