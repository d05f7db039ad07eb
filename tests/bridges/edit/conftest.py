import os

import pytest

from tbbridge.storage.transaction import guards


@pytest.fixture(autouse=True)
def without_warnings(recwarn):
    """These tests find warnings among a report's notices."""


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """Waiting for the disk and searching all processes take most of a small edit's time. test_guards.py does both."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(guards, "files_being_written", list)
