"""URIs of SQLite files whose connections are closed after each use.

MLflow keeps an engine for each URI for good, and a pooled connection would go on using a file that has since been
replaced. The client takes no engine options, so the URI names an SQLAlchemy plug-in that sets them.
"""

from __future__ import annotations

import os
from typing import Any

from sqlalchemy import URL, NullPool
from sqlalchemy.dialects import plugins
from sqlalchemy.engine import CreateEnginePlugin

_PLUGIN = "tbbridge_unpooled"


class Unpooled(CreateEnginePlugin):  # type: ignore[misc]
    def __init__(self, url: URL, engine_options: dict[str, Any]) -> None:
        engine_options["poolclass"] = NullPool

    def update_url(self, url: URL) -> URL:
        return url


plugins.register(_PLUGIN, __name__, Unpooled.__name__)


def unpooled_uri(path: str) -> str:
    return str(URL.create("sqlite", database=os.path.abspath(path), query={"plugin": _PLUGIN}).render_as_string())
