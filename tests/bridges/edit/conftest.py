import pytest


@pytest.fixture(autouse=True)
def quick_and_without_warnings(quick, recwarn):
    """These tests find warnings among a report's notices."""
