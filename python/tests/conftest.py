import os
from pathlib import Path

import pytest

import barlow
from barlow import _native


@pytest.fixture(scope="session")
def bars():
    return barlow.datasets.bars(1000, random_state=0)[0]


@pytest.fixture(scope="session")
def net(bars):
    return barlow.RectifiedGaussianNet(random_state=0).fit(bars)


@pytest.fixture
def real_data():
    if "BARLOW_DATA" not in os.environ:
        pytest.skip("BARLOW_DATA does not name a folder of real data")
    return Path(os.environ["BARLOW_DATA"]).resolve()


@pytest.fixture
def saved(tmp_path):
    """Writes bytes or text to a file of this name, and returns its path."""

    def save(name, data):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return save


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Runs `barlow` in an empty folder. Returns its output, or its complaint if it is to fail."""

    def run(line, *paths, status=0):
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path)
            actual = _native.command(["barlow", *line.split(), *map(str, paths)])
        out, err = capfd.readouterr()
        assert actual == status, err
        return err if status else out

    return run
