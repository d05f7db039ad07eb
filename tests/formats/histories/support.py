import pickle
from pathlib import Path

import tbbridge

LOSS = [0.5, 0.25, 0.125]


def dump(value, path, protocol=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(pickle.dumps(value, protocol))


def curves_in(source, reporter=None):
    runs = tbbridge.read(source, reporter=reporter or tbbridge.Reporter())
    return {name: {tag: series.values.tolist() for tag, series in run.series.items()} for name, run in runs.items()}
