"""Makes long tables: our own layout, and the kinds of other programs that cost the most memory for each point."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

START = 1_700_000_000
RUNS = 1000
_BATCH = 20_000
_CONFIG = ["--flag " * 286] * _BATCH
_random = np.random.default_rng(0)


def _named(prefix: str, numbers: Any) -> Any:
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")


def _losses(rows: Any, empty: Any = None) -> Any:
    return pa.array(_random.random(len(rows), np.float32), mask=empty)


def _ours(rows: Any, curves: Any, steps: Any) -> dict[str, Any]:
    names = {"run": _named("seed", curves // 20), "tag": _named("train/metric_", curves % 20)}
    return names | {"step": steps, "wall_time": np.round(START + rows * 0.0137, 4), "value": _losses(rows)}


def _awkward(rows: Any) -> dict[str, Any]:
    """Tags that need quotes, unknown times and NaN."""
    return _ours(rows, rows // 50_000, rows % 50_000) | {
        "tag": _named("损失, top ", rows // 50_000 % 20),
        "wall_time": pa.array(START + rows // 8, mask=rows % 7 == 0),
        "value": np.where(rows % 1000, _random.random(len(rows), np.float32), np.nan),
    }


def _dated(rows: Any) -> dict[str, Any]:
    dates = pa.array((1000 * START + 137 * rows).astype("datetime64[ms]")).cast(pa.string())
    return {"date": dates, "step": rows, "loss": _losses(rows), "sample": _named("shard/part/image_", rows)}


#: For each kind, the columns of some rows.
KINDS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "ours": lambda rows: _ours(rows, rows // 50_000, rows % 50_000),
    "interleaved": lambda rows: _ours(rows, rows % 200, rows // 200),
    "awkward": _awkward,
    "narrow": lambda rows: {"step": rows, "loss": _losses(rows)},
    "wide": lambda rows: {"epoch": rows // 5000, "step": rows} | {f"loss_{n}": _losses(rows) for n in range(20)},
    "long": lambda rows: {
        "timestamp": 1000 * START + rows,
        "model": _named("resnet", rows % 3),
        "seed": rows // 3 % 4,
        "metric": _named("loss_", rows // 12 % 5),
        "step": rows // 60,
        "value": _losses(rows),
    },
    "dated": _dated,
    "constant": lambda rows: {"loss": np.round(_random.random(len(rows)), 4), "config": _CONFIG},
    "sparse": lambda rows: (
        {"run": _named("run", rows // 100 % RUNS), "step": rows % 100, "wall_time": START + rows}
        | {f"loss_{n}": _losses(rows, rows // 100 % RUNS != n) for n in range(RUNS)}
    ),
}


def _cells(column: Any, is_json: bool) -> Any:
    column = pa.array(column) if isinstance(column, np.ndarray) else column
    texts = column.cast(pa.string())
    if column.type == pa.string() and (is_json or "," in texts[0].as_py()):
        return pc.binary_join_element_wise('"', texts, '"', "")
    return pc.replace_substring(texts, "nan", '"NaN"').fill_null("null") if is_json else texts.fill_null("")


def _lines(columns: dict[str, Any], is_json: bool) -> bytes:
    leads = [f',"{name}":' if is_json else "," for name in columns]
    leads[0] = "{" * is_json + leads[0][1:]
    parts = itertools.chain(*zip(leads, (_cells(column, is_json) for column in columns.values()), strict=True))
    return "".join(pc.binary_join_element_wise(*parts, "}" * is_json + "\n", "").to_pylist()).encode()


def write(path: Path, kind: str, size: int) -> None:
    """CSV, JSON lines or Parquet, by the suffix, of at least `size` bytes."""
    is_json = path.suffix == ".jsonl"
    with open(path, "wb") as file, contextlib.ExitStack() as stack:
        for start in itertools.count(0, _BATCH):
            columns = KINDS[kind](np.arange(start, start + _BATCH))
            if path.suffix == ".parquet":
                if not start:
                    parquet = stack.enter_context(pq.ParquetWriter(file, pa.table(columns).schema))
                parquet.write_table(pa.table(columns))
            else:
                header = "" if start or is_json else ",".join(columns) + "\n"
                file.write(header.encode() + _lines(columns, is_json))
            if file.tell() >= size:
                return


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
