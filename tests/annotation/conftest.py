import pytest

from kgner.annotation.project import Project


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path / "p.sqlite", "试验")
