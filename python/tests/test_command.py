"""The `barlow` command."""

import io
import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import barlow

NAMES = ["=1+1", "<script>alert(1)</script>", 'a "b", c', "plain"]


@pytest.fixture
def table(tmp_path, bars, command):
    table = pd.DataFrame(bars[:200, [0, 6, 12, 1]], columns=NAMES)
    table.iloc[0, 1] = np.nan
    table.to_csv(tmp_path / "<i>.csv", index=False)
    command("fit rectified-net <i>.csv --hidden 4,1 -o m.safetensors --report r.html")
    return table


def test_the_command_and_python_write_the_same_file(command, tmp_path, bars, net):
    np.save(tmp_path / "x.npy", bars)
    assert (
        json.loads(command("fit rectified-net x.npy -o m.safetensors --threads 1 --json"))["stop"]
        == "converged"
    )
    net.save(tmp_path / "python.safetensors")
    assert (tmp_path / "m.safetensors").read_bytes() == (
        tmp_path / "python.safetensors"
    ).read_bytes()
    command("infer m.safetensors x.npy -o z.npy")
    assert_array_equal(np.load(tmp_path / "z.npy"), net.transform(bars))
    command("sample m.safetensors -n 7 -o s.npy --causes c.npy")
    rows, causes = net.sample(7)
    assert_array_equal(np.load(tmp_path / "s.npy"), rows)
    assert_array_equal(np.load(tmp_path / "c.npy"), np.hstack(causes))


def test_columns_are_matched_by_name(command, tmp_path, table):
    table[NAMES[::-1]].assign(note="text").to_csv(tmp_path / "other.csv", index=False)
    line = "infer m.safetensors --layer 1,2 --summary mean,r_hat"
    assert command(line, "other.csv") == command(line, "<i>.csv")
    table[NAMES[:3]].to_csv(tmp_path / "other.csv", index=False)
    assert 'no column "plain"' in command(line, "other.csv", status=1)


def test_imputing_keeps_values_and_names_stay_text(command, tmp_path, table):
    command("impute m.safetensors <i>.csv -o filled.csv --sd sd.npy")
    filled = pd.read_csv(tmp_path / "filled.csv", float_precision="round_trip")
    assert list(filled) == ["'=1+1", *NAMES[1:]]
    assert_array_equal(filled[1:], table[1:])
    assert_array_equal(np.load(tmp_path / "sd.npy") > 0, table.isna())
    assert json.loads(command("show filled.csv --json"))["names"] == NAMES
    assert pd.read_csv(io.StringIO(command("sample m.safetensors -n 3"))).shape == (3, 4)

    command("report m.safetensors <i>.csv -o again.html")
    for name in ("r.html", "again.html"):
        page = (tmp_path / name).read_text()
        assert "alert(1)" in page
        assert not any(text in page for text in ("<script", "<i>", "http://", "https://"))


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit rectified-net x.npy -o m.safetensors --hidden 0", 2, "--hidden must be"),
        ("fit rectified-net x.npy -o m.safetensors --max-iter -3", 2, "--max-iter must be"),
        ("fit rectified-net x.npy -o m.safetensors", 1, "x.npy: No such file"),
        ("fit rectified-net x.npy -o nowhere/m.safetensors", 1, "folder does not exist"),
        ("fit rectified-net <i>.csv -o <i>.csv", 2, "must end in .safetensors"),
        ("fit rectified-net <i>.csv -o m.safetensors --skip x", 2, "--skip must be"),
        ("fit rectified-nut x.npy", 2, "rectified-net"),
        ("infer m.safetensors <i>.csv -o ./<i>.csv", 2, "already in use"),
        ("infer m.safetensors <i>.csv --layer 3", 2, "--layer must be from 1 to 2"),
        ("infer <i>.csv m.safetensors", 1, "not a model file"),
        ("sample m.safetensors -n 99999999999", 1, "more than one result can hold"),
    ],
)
@pytest.mark.usefixtures("table")
def test_mistakes_are_explained_and_touch_nothing(command, tmp_path, line, status, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in command(line, status=status)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupted_run_leaves_the_old_output(tmp_path, bars):
    pd.DataFrame(bars).add_prefix("p").to_csv(tmp_path / "x.csv")
    (tmp_path / "m.safetensors").write_text("precious")
    line = "-m barlow fit rectified-net x.csv -o m.safetensors --learning delta --max-iter 1000000"
    with subprocess.Popen(
        [sys.executable, *line.split()], cwd=tmp_path, stderr=subprocess.PIPE
    ) as process:
        note = process.stderr.readline()
        process.send_signal(signal.SIGINT)
    assert b"left out column 1" in note
    assert process.returncode == -signal.SIGINT
    assert (tmp_path / "m.safetensors").read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2


def test_reproduce_draws_every_figure(command, tmp_path):
    summary = json.loads(command("reproduce bars stereo --seeds 1 --images 300 --json"))
    assert [row[2] for row in summary["bars"]["table"][2:5]] == ["1 of 1 seeds"] * 3
    drawn = {path.stem.split("-")[1] for path in tmp_path.glob("reproductions/figure-*")}
    assert drawn == {
        "4",
        "5a",
        "5b",
        "7a",
        "7b",
        "8a",
        "8b",
        "8c",
        "10a",
        "10b",
        "11a",
        "11b",
        "11c",
    }


def test_reproduce_shows_explaining_away_and_the_controls(command, tmp_path):
    summary = json.loads(command("reproduce explaining-away controls --seeds 1 --json"))
    precision = np.eye(2) + np.array([[1 / 0.3 + 10, 10], [10, 10]])
    correlation = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert f"{correlation:.2f}" in summary["explaining-away"]["table"][2]
    factors, gaussians = (float(row[3]) for row in summary["controls"]["table"][1:])
    assert factors > 8 > 1.5 > gaussians
    assert len(list(tmp_path.glob("reproductions/figure-*"))) == 3


def assert_like_simple_cells(net, images):
    live = net.components_.any(axis=1)
    assert live.mean() > 0.95
    fields = net.components_[live].reshape(-1, 12, 12)
    fields = fields - np.median(fields, axis=(1, 2), keepdims=True)
    energy = np.sort(fields.reshape(-1, 144) ** 2)
    # White noise has 72% of its energy in its strongest quarter.
    assert np.median(energy[:, -36:].sum(axis=1) / energy.sum(axis=1)) > 0.85
    dy, dx = np.gradient(fields, axis=(1, 2))
    orientation = ((dx + 1j * dy) ** 2).sum(axis=(1, 2)) / (dx**2 + dy**2).sum(axis=(1, 2))
    assert np.median(np.abs(orientation)) > 0.35
    groups = np.argsort(-net.weights_[1][:, live])[:, :8]
    alike = np.abs((orientation / np.abs(orientation))[groups].mean(axis=1))
    assert (alike > 0.8).sum() >= 2
    assert net.infer([image[:96, :96] for image in images]).active[0].mean() < 0.3


def test_the_demo_learns_oriented_features_and_groups_them(command, tmp_path):
    command("demo")
    assert_like_simple_cells(
        barlow.load(tmp_path / "barlow-demo.safetensors"), barlow.datasets.photographs()
    )
    assert "Lav Varshney" in (tmp_path / "barlow-demo.html").read_text()


def test_a_folder_of_natural_scenes_does_the_same(command, tmp_path, real_data):
    folder = real_data / "images/ica13"
    assert "--patch is needed" in command("fit rectified-net -o m.safetensors", folder, status=2)
    command("fit rectified-net --hidden 144,16 --patch 12 --whiten -o m.safetensors", folder)
    assert_like_simple_cells(barlow.load(tmp_path / "m.safetensors"), barlow.read(folder))
