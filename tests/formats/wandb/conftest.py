from pathlib import Path

import pytest

from tests.formats.wandb.client import job


@pytest.fixture(scope="session")
def projects(tmp_path_factory):
    """A folder for each function of projects_job.py, with what the client left there."""
    folder = tmp_path_factory.mktemp("projects")
    with job(Path(__file__).with_name("projects_job.py"), folder) as process:
        assert process.wait(120) == 0
    return folder
