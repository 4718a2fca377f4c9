"""The estimator as a citizen of Python and scikit-learn."""

import _thread
import pickle
import runpy
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import barlow
from barlow import RectifiedGaussianNet


def test_grid_search_in_worker_processes():
    X, vertical = barlow.datasets.bars(600, random_state=0)
    pipeline = make_pipeline(
        RectifiedGaussianNet(random_state=np.random.RandomState(0)), LogisticRegression()
    )
    grid = {"rectifiedgaussiannet__hidden": np.array([1, 20])}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2).fit(X, vertical)
    assert search.best_params_ == {"rectifiedgaussiannet__hidden": 20}
    assert search.best_score_ > 0.85


def test_any_layout_and_dtype_gives_the_same_answer(net, bars):
    X = np.round(bars[:20] * 3)
    misaligned = np.zeros(X.shape, [("pad", "u1"), ("value", "f8")])["value"]
    misaligned[:] = X
    for same in (
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        X.astype(">f8"),
        X.astype(int),
        X.tolist(),
        misaligned,
    ):
        assert_array_equal(net.transform(same), net.transform(X))
    assert_array_equal(
        net.transform(np.ma.masked_equal(X, 1)), net.transform(np.where(X == 1, np.nan, X))
    )


def test_pickles_and_parameters_round_trip(net, bars):
    assert_array_equal(pickle.loads(pickle.dumps(net)).transform(bars[:9]), net.transform(bars[:9]))
    rebuilt = RectifiedGaussianNet.from_parameters(net.weights_, net.biases_, net.variances_)
    assert (
        np.abs(rebuilt.infer(bars[:9], 4000).mean[0] - net.infer(bars[:9], 4000).mean[0]).max()
        < 0.1
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hidden": (0, 1)}, "hidden must be a list in which each is a whole number from 1"),
        ({"hidden": 2.5}, "hidden must be"),
        ({"units": "relu"}, "units must be auto or .* one of rectified, saturating"),
        ({"units": ["linear"] * 3}, "units names 3 kinds for 2 hidden layers"),
        ({"tol": float("nan")}, "tol must be"),
        ({"learning": object()}, "learning must be one of em, delta"),
        ({"learning_rate": 0.1}, "learning_rate applies only"),
        (
            {"learning": "delta", "learning_rate": 1, "hidden": 200},
            "learning_rate of 1 made the delta rule diverge",
        ),
        ({"image_shape": (5, 5)}, "image_shape is 5 x 5"),
        ({"log": True}, r"row 1, column \d+ is -.*log needs"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": -1}, "random_state must be"),
    ],
)
def test_bad_options_are_named(bars, options, message):
    with pytest.raises(ValueError, match=message):
        RectifiedGaussianNet(**{"random_state": 0, **options}).fit(bars)


def test_bad_data_is_located_and_costs_nothing(net, bars):
    copy, X = pickle.loads(pickle.dumps(net)), bars[:9].copy()
    for value, message in [(np.inf, "row 4, column 3 is inf"), (1e20, "row 4, column 3 is 1e20")]:
        X[3, 2] = value
        for method in (copy.transform, copy.partial_fit):
            with pytest.raises(ValueError, match=message):
                method(X)
    with pytest.raises(ValueError, match="column 2 has no values"):
        copy.fit([[1, np.nan], [2, np.nan]])
    assert_array_equal(copy.transform(bars[:9]), net.transform(bars[:9]))


def test_bad_parameters_are_named():
    one = [np.ones(3), np.ones(2)]
    with pytest.raises(ValueError, match=r"weights.0 has shape \[2, 4\], but must have \[2, 3\]"):
        RectifiedGaussianNet.from_parameters([np.ones((2, 4))], one, one)
    with pytest.raises(ValueError, match=r"variances\.1 must all be above zero"):
        RectifiedGaussianNet.from_parameters([np.ones((2, 3))], one, [np.ones(3), np.zeros(2)])


def test_ctrl_c_stops_an_endless_computation(net, bars):
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        net.infer(bars, 100_000, thin=10_000)


def test_a_notebook_shows_the_report(net):
    assert "data:image/svg" in net._repr_mimebundle_()["text/html"]


def test_generated_files_are_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/generate.py"))
    for path, text in script["generated"]().items():
        assert path.read_text(encoding="utf-8") == text, "run scripts/generate.py"
