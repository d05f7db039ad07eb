"""`tbbridge explain`: how a text log or a notebook is read."""

from __future__ import annotations

import contextlib
from typing import Any

from tbbridge import formats, limits, storage
from tbbridge.bridges.sources.opening import open_source
from tbbridge.bridges.sources.recognise import recognise
from tbbridge.bridges.sources.request import PathLike, Request, location_of
from tbbridge.errors import SourceError, UsageError
from tbbridge.formats.abilities import Explainable, Explanation
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import Context, Match, Probe
from tbbridge.notices import NoticeKind, Relay, Reporter
from tbbridge.storage import Output
from tbbridge.storage.compression import OPENED_ARCHIVES
from tbbridge.storage.locations import identity


def explaining_format(reporter: Reporter) -> Format:
    """The format that explains any text."""
    return next(each for each in formats.each(reporter) if isinstance(each, Explainable) and not each.is_store)


@limits.liftable
def explain(
    source: PathLike,
    *,
    save: PathLike | None = None,
    force: bool = False,
    reporter: Reporter | None = None,
    **options: Any,
) -> Explanation:
    """Say how a text log or a notebook is read. `options` are those that steer the reading.

    `save` names a file to write the reading to, as a dialect to correct. `force` replaces that file.
    """
    if save is not None and options.get("pattern"):
        raise UsageError("--save writes the general reading, so it does not go with --pattern")
    relay = Relay(reporter)
    context = Context(relay, Request.build(source, options, relay).format_options)
    with contextlib.ExitStack() as cleanup:
        file = open_source(location_of(source), cleanup)
        if file is None:
            raise SourceError(f"{storage.redact(location_of(source))}: is a folder; name one log or notebook in it")
        probe = Probe(file, named=True)
        chosen, _ = recognise(probe, (each for each in formats.each(relay) if each.can_read), relay)
        if probe.archive and not chosen:
            member = f", or name one text log in it as {probe.archive}://PATH::{file.label}"
            way = "unpack it" + member * (probe.archive in OPENED_ARCHIVES)
            raise SourceError(f"{file.label}: is a {probe.archive} archive; {way}")
        explainer = chosen if chosen and isinstance(chosen, Explainable) else explaining_format(relay)
        assert isinstance(explainer, Explainable)
        if file.size and explainer.recognise(probe) is Match.NO:
            really = f"is {chosen.name}, not a text log; `tbbridge ls` shows what it holds" if chosen else "is not text"
            raise SourceError(f"{file.label}: {really}")
        if chosen and chosen is not explainer:
            message = f"other commands read this as {chosen.name}; they read it as below with --from {explainer.name}"
            relay.notify(NoticeKind.ADVICE, message, path=file.label)
        relay.begin("reading", file.size)
        cleanup.callback(relay.end)
        found = explainer.explain(file, context)
    if save is not None:
        output = Output(location_of(save), force, frozenset({identity(location_of(source))}))
        storage.write_file(output, found.dialect.encode())
    return found
