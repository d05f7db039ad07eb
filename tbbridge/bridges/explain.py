"""`tbbridge explain`: how a text log is read."""

from __future__ import annotations

import contextlib
from typing import Any

from tbbridge import formats, storage
from tbbridge.bridges.sources.recognise import recognise
from tbbridge.bridges.sources.request import PathLike, Request, location_of
from tbbridge.bridges.sources.search import open_source
from tbbridge.errors import SourceError
from tbbridge.formats.abilities import Explainable, Explanation
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Match, Probe
from tbbridge.notices import NoticeKind, Relay, Reporter


def explaining_format(reporter: Reporter) -> Format:
    return next(candidate for candidate in formats.each(reporter) if isinstance(candidate, Explainable))


def explain(source: PathLike, *, reporter: Reporter | None = None, **options: Any) -> Explanation:
    """`options` are those that steer the reading of a text log."""
    relay = Relay(reporter)
    context = Context(relay, Request.build(source, options, relay).format_options)
    explainer = explaining_format(relay)
    assert isinstance(explainer, Explainable)
    with contextlib.ExitStack() as cleanup:
        file = open_source(location_of(source), cleanup)
        if file is None:
            raise SourceError(f"{storage.redact(location_of(source))}: is a folder; name one text log in it")
        probe = Probe(file, named=True)
        chosen, _ = recognise(probe, (each for each in formats.each(relay) if each.can_read), relay)
        if file.size and explainer.recognise(probe) is Match.NO:
            really = f"is {chosen.name}, not a text log; `tbbridge ls` shows what it holds" if chosen else "is not text"
            raise SourceError(f"{file.label}: {really}")
        if chosen and chosen is not explainer:
            message = f"other commands read this as {chosen.name}; they read it as below with --from {explainer.name}"
            relay.notify(NoticeKind.ADVICE, message, path=file.label)
        relay.begin("reading", file.size)
        cleanup.callback(relay.end)
        return explainer.explain(file, context)
