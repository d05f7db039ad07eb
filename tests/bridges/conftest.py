import os

import pytest

from tbbridge.storage.transaction import guards


@pytest.fixture
def quick(monkeypatch):
    """Waiting for the disk and searching all processes take most of a small edit's time. test_guards.py does both."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(guards, "files_being_written", list)
