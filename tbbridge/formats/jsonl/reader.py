"""Reading JSON lines and whole JSON documents."""

from __future__ import annotations

import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tbbridge.errors import NoCurvesError, SourceError
from tbbridge.formats.conventions.encoding import utf8_blocks
from tbbridge.formats.inputs import Context
from tbbridge.formats.jsonl.catboost import with_metric_names
from tbbridge.formats.jsonl.recognition import NO_RECORD, STRING, printed_as_json
from tbbridge.formats.tables.growing import GrowingRows
from tbbridge.formats.tables.parse import documents
from tbbridge.formats.tables.parse.flattening import Flattener, flat_block
from tbbridge.formats.tables.parse.gathering import RowBlock, gather, in_parts_if_flawless, parsed_ahead, put_back
from tbbridge.formats.tables.roles.runs import runs_of
from tbbridge.formats.tables.rows import Rows, shifted
from tbbridge.formats.tables.table import Table, report_bad_lines
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.storage import File

# What people and printf add to JSON: comments, fences, a comma after the last item, and bare nan or inf.
_LAXITIES = re.compile(rf"({STRING})" + r"|^[ \t]*(?://|#|```).*|,(?=\s*[\]}])|\b(nan|inf)\b", re.MULTILINE)
_FAULTS = (ValueError, RecursionError)


def read_json(file: File, context: Context) -> list[Run]:
    return in_parts_if_flawless(lambda in_parts: runs_of(_tables(file, context, in_parts), file, context))


def _tables(file: File, context: Context, in_parts: bool) -> Iterable[Table]:
    blocks = utf8_blocks(file, context)
    head = list(itertools.islice(blocks, 1))
    if b"\n" not in head[0]:
        head, blocks = [], (block.replace(b"\r", b"\n") for block in put_back(head, blocks))
    is_lines = _is_lines(_lines_of(head, blocks))
    blocks = put_back(head, blocks)
    return _line_tables(blocks, file, context, in_parts) if is_lines else _document_tables(blocks, file, context)


def _lines_of(taken: list[bytes], blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The lines of `taken` and then of `blocks`, which move to `taken` as they are needed."""
    yield from io.BytesIO(b"".join(taken))
    for block in blocks:
        taken.append(block)
        yield from io.BytesIO(block)


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        spellings = {"nan": "NaN", "inf": "Infinity"}
        return json.loads(_LAXITIES.sub(lambda found: found[1] or spellings.get(found[2], ""), text))


def _is_lines(data: Iterator[bytes]) -> bool:
    """Whether there are several lines, of which the first or, if that is damaged, the second is a whole record."""
    lines = (text for line in data if not NO_RECORD.match(text := line.decode()))
    first, second = next(lines, ""), next(lines, "")
    if not second:
        return False
    return _record(first) is not None or (second.startswith("{") and second.rstrip().endswith("}") and first[0] != "[")


def _record(line: str) -> Any:
    try:
        record = _parse(line.strip().rstrip(","))
    except _FAULTS:
        return None
    return record if isinstance(record, dict | list) else None


def _line_tables(blocks: Iterator[bytes], file: File, context: Context, in_parts: bool) -> Iterator[Table]:
    flattener = Flattener(file.label)
    for gathered in gather(_records_in(blocks, flattener, file, context), in_parts):
        yield flattener.table(gathered, context)
    flattener.report(context)


def _records_in(blocks: Iterator[bytes], flattener: Flattener, file: File, context: Context) -> Iterator[RowBlock]:
    """The records of each block. Lines that are no JSON are reported at the end."""
    number, bad, unended = 1, GrowingRows(), 0
    for data, flat in parsed_ahead(lambda data: (data, flat_block(data)), blocks):
        if flat:
            yield flat._replace(lines=shifted(flat.lines, number))
            number += len(flat.lines)
            continue
        lines = data.decode().removesuffix("\n").split("\n")
        kept: Rows = range(number, number + len(lines))
        records = _whole_block(lines)
        if records is None:
            parsed = {at: _record(line) for at, line in enumerate(lines, number) if not NO_RECORD.match(line)}
            bad.extend(np.array([at for at, record in parsed.items() if record is None], np.int64))
            unended = 0 if data.endswith(b"\n") else int(kept[-1])
            records = [record for record in parsed.values() if record is not None]
            kept = np.array([at for at, record in parsed.items() if record is not None], np.int64)
        if records:
            yield flattener.block(records, kept)
        number += len(lines)
    report_bad_lines(bad.rows(), unended, "not JSON", file.label, context.reporter)


def _whole_block(lines: list[str]) -> list[Any] | None:
    """The records, if each line is one. One call of the parser for all is several times faster."""
    try:
        records: list[Any] = json.loads(f"[{','.join(lines)}]")
    except _FAULTS:
        return None
    return records if len(records) == len(lines) and set(map(type, records)) <= {dict, list} else None


def _document_tables(blocks: Iterator[bytes], file: File, context: Context) -> list[Table]:
    data = bytearray()
    for block in blocks:
        data += block
        file.check_record(len(data))
    document = _document(printed_as_json(data.decode()), file, context)
    tables = documents.tables_in(with_metric_names(document), file.label, context)
    if not tables:
        raise NoCurvesError(f"{file.label}: this JSON holds no history: no list of records or numbers, and no step")
    return tables


def _document(text: str, file: File, context: Context) -> Any:
    try:
        return _parse(text)
    except json.JSONDecodeError as error:
        records, end = _leading_values(text)
        line = text.count("\n", 0, end) + 1
        if not records:
            raise SourceError(
                f"{file.label}: line {error.lineno}: not valid JSON ({error.msg}); mend it, or try --from log"
            ) from None
    except _FAULTS as error:
        raise SourceError(f"{file.label}: this JSON is nested too deeply or has too long a number") from error
    if text[end:].strip():
        message = f"line {line}: the JSON is cut or broken here; the records before it are read"
        context.reporter.notify(NoticeKind.DAMAGED, message, path=file.label)
    return records[0] if len(records) == 1 and not text.lstrip().startswith("[") else records


def _leading_values(text: str) -> tuple[list[Any], int]:
    """The whole records of a list that was cut short, or of objects dumped one after another, and where they end."""
    decoder, next_value = json.JSONDecoder(), re.compile(r"[^\s,]")
    records: list[Any] = []
    end = text.index("[") + 1 if text.lstrip().startswith("[") else 0
    while True:
        end = found.start() if (found := next_value.search(text, end)) else len(text)
        try:
            record, after = decoder.raw_decode(text, end)
        except _FAULTS:
            return records, end
        if not isinstance(record, dict | list):
            return records, end
        records.append(record)
        end = after
