"""Model files, whole and damaged."""

import contextlib
import json

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from samples import FIXTURES, damaged

import barlow
from barlow._estimators import CLASSES

FIXTURE = FIXTURES / "rectified-net-format-1.safetensors"


VARIANTS = {
    "gated-rectified-net": "rectified-net",
    "binary-boltzmann-machine": "boltzmann-machine",
    "rate-model": "helmholtz-machine",
}


@pytest.mark.parametrize("name", [*CLASSES, *VARIANTS])
def test_each_format_one_fixture_opens_whole(name, tmp_path):
    path, kind = FIXTURES / f"{name}-format-1.safetensors", VARIANTS.get(name, name)
    model, arrays = barlow.load(path), load_file(path)
    assert (type(model), model.patch, model.log) == (CLASSES[kind], 3, "binary" not in name)
    assert_allclose(model.components_, arrays["components"], atol=1e-12)
    model.save(tmp_path / "again.safetensors")
    for label, array in arrays.items():
        assert_allclose(load_file(tmp_path / "again.safetensors")[label], array, atol=1e-12)


def test_damaged_model_files_never_panic_or_change_the_arrays(tmp_path):
    path, whole, original = tmp_path / "m.safetensors", FIXTURE.read_bytes(), barlow.load(FIXTURE)
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"empty|cut short"):
            barlow.load(path)
    for data in damaged(whole, 2000):
        path.write_bytes(data)
        with contextlib.suppress(ValueError):
            loaded = barlow.load(path)
            assert_array_equal(loaded.weights_[1], original.weights_[1])
            assert_array_equal(loaded.sample(2)[0].shape, (2, 9))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format 2.*upgrade"),
        ({"model": "other"}, 'no model called "other"'),
        ({"crc32": 1}, "checksum"),
        ({"options": {"hidden": [4, 2]}}, "cannot be used"),
    ],
)
def test_model_files_that_cannot_be_used_say_why(tmp_path, change, message):
    with safe_open(FIXTURE, "np") as file:
        header = json.loads(file.metadata()["barlow"]) | change
    save_file(load_file(FIXTURE), tmp_path / "m.safetensors", {"barlow": json.dumps(header)})
    with pytest.raises(ValueError, match=message):
        barlow.load(tmp_path / "m.safetensors")
