import json
from pathlib import Path

import tbbridge
from tbbridge.notices import Reporter
from tests.formats.log.helpers import lines, pairs

TRAINING = lines("Epoch {i}/4, loss: {v}")
MARKDOWN = {"cell_type": "markdown", "metadata": {}, "source": [TRAINING]}


def printed(text, stream="stdout"):
    return {"name": stream, "output_type": "stream", "text": text.splitlines(keepends=True)}


def displayed(content, media_type="text/html"):
    return {"data": {media_type: content}, "metadata": {}, "output_type": "display_data"}


def code(*outputs, source="go()"):
    return {"cell_type": "code", "execution_count": 1, "metadata": {}, "outputs": outputs, "source": [source]}


def notebook(*cells):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}, indent=1)


def table(*rows):
    header, *body = rows
    html = "".join("<tr>" + "".join(f"\n<td>{cell}</td>" for cell in row) + "</tr>" for row in body)
    headings = "".join(f"\n<th>{name}</th>" for name in header)
    return displayed(f'<div><progress></progress></div><table class="dataframe"><tr>{headings}</tr>{html}</table>')


def save(*cells, path="nb.ipynb"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(notebook(*cells))
    return path


def read(path, **options):
    """{run: {tag: [(step, value), ...]}} without the curve of epochs, and the messages that came with it."""
    reporter = Reporter()
    runs = tbbridge.read(path, reporter=reporter, **options)
    curves = {
        name: {tag: pairs(series) for tag, series in run.series.items() if tag != "epoch"} for name, run in runs.items()
    }
    return curves, [str(notice) for notice in reporter.notices]
