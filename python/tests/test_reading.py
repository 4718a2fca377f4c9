"""Arrays, images and sound, whole and damaged."""

import contextlib
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
import soundfile
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from safetensors.numpy import load_file
from samples import (
    all_files,
    damaged,
    mat73,
    picture,
    put,
    stack_files,
    table_files,
    written,
)
from scipy.io import savemat, wavfile

import barlow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
TABLE = RNG.integers(-999, 999, (40, 3)).astype("i2")
STACK = RNG.integers(0, 65536, (5, 7, 9)).astype("u2")


def test_every_listed_array_is_read_or_refused_by_name(real_data):
    listed = pd.read_csv(
        real_data / "formats/expected.tsv", sep="\t", dtype=str, keep_default_na=False
    )
    for row in listed.itertuples():
        path, variable = real_data / "formats" / row.file, row.variable or None
        if row.dtype in ("complex128", "struct", "cell"):
            with pytest.raises(ValueError, match=f"{row.variable}.* is (a )?{row.dtype[:4]}"):
                barlow.read(path, variable)
            continue
        array = barlow.read(path, variable)
        assert ("x".join(map(str, array.shape)) or "scalar") == row.shape, row.file
        values = array.astype(float).ravel()
        # JPEG decoders differ by a level or so.
        for weights, total in [
            (np.ones(values.size), row.sum),
            (np.arange(values.size) + 1, row.weighted_sum),
        ]:
            slack = float(weights.sum()) if row.file.startswith("jpeg") else 0
            assert values @ weights == pytest.approx(
                float(total), rel=1e-12, abs=slack, nan_ok=True
            ), row.file


def test_van_hateren_and_mnist(real_data):
    path = next((real_data / "images/vanhateren").glob("*.iml"))
    assert_array_equal(barlow.read(path), np.fromfile(path, ">u2").reshape(1024, 1536))
    digits = barlow.read(next((real_data / "mnist_binarized").glob("*valid*")))
    assert (digits.shape, digits.dtype, digits.sum()) == ((10_000, 28, 28), np.uint8, 1_028_036)


@pytest.mark.parametrize(
    ("files", "options"), [(table_files(TABLE), ""), (stack_files(STACK), "--patch 3")]
)
def test_the_same_data_in_any_format_gives_the_same_model(command, saved, tmp_path, files, options):
    models = []
    for name, data in files.items():
        command(
            f"fit rectified-net --hidden 2 --max-iter 2 {options} -o m.safetensors",
            saved(name, data),
        )
        models.append(load_file(tmp_path / "m.safetensors"))
        for key, array in models[0].items():
            assert_array_equal(models[-1][key], array, err_msg=name)


def test_a_folder_of_frames_is_read_in_order_without_its_strays(command, saved, tmp_path):
    frames = np.tile(STACK, (3, 1, 1)) // np.arange(1, 16, dtype="u2")[:, None, None]
    (tmp_path / "in").mkdir()
    for number, frame in enumerate(frames):
        saved(
            f"in/frame{number}" + [".png", ".PGM"][number % 2],
            picture(frame, ["png", "ppm"][number % 2]),
        )
    for stray in ("labels.csv", "Thumbs.db", "._frame1.png", "masks.npy"):
        saved(f"in/{stray}", "junk")
    with pytest.warns(UserWarning, match="passed over Thumbs.db, labels.csv, masks.npy"):
        assert_array_equal(barlow.read(tmp_path / "in"), frames)
    command("fit rectified-net in --hidden 2 --max-iter 2 --patch 3 --window 2 -o m.safetensors")
    net = barlow.RectifiedGaussianNet(hidden=2, max_iter=2, patch=3, window=2, random_state=0)
    assert_array_equal(
        barlow.load(tmp_path / "m.safetensors").components_, net.fit(frames).components_
    )


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "i8", ">i2", "u1", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy_of_any_real_dtype(saved, dtype, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    read = barlow.read(saved("a.npy", written(np.save, array)))
    assert_array_equal(read, array)
    assert read.dtype.name == array.dtype.name


def test_a_large_array_outlives_its_file(command, saved):
    array = np.arange(2_000_000, dtype="f4").reshape(-1, 4)
    path = saved("a.npy", written(np.save, array))
    assert "1999999" in command("show a.npy")
    read = barlow.read(path)
    np.save(path, read[:10])
    assert_array_equal(read, array)


@pytest.mark.parametrize("version", [7, 7.3])
def test_variables_are_listed_and_chosen(command, saved, version):
    def fill(root):
        put(root, "X", TABLE, "int16")
        put(root.create_group("trial"), "rates", TABLE / 2)
        put(root, "note", np.ones((1, 3), "u2"), "char")

    variables = {"X": TABLE, "trial": {"rates": TABLE / 2}, "note": "abc"}
    path = saved(
        "a.mat", mat73(fill) if version == 7.3 else written(savemat, variables, do_compression=True)
    )
    with pytest.raises(ValueError, match=r'variable=.*"X" \(40 x 3\).*"trial.rates" \(40 x 3\)'):
        barlow.read(path)
    assert "trial.rates" in command("show a.mat")
    assert_array_equal(
        barlow.read(path, "trial.rates", transpose=True, columns="2:3"), TABLE.T[:, 1:3] / 2
    )
    for name, message in [
        ("note", "is text"),
        ("trial", "is a struct.*trial.rates"),
        ("Y", "no variable"),
    ]:
        with pytest.raises(ValueError, match=message):
            barlow.read(path, name)


@pytest.mark.parametrize(
    ("name", "shape", "images"),
    [
        ("a.npy", (9, 6, 6), 9),
        ("a.mat", (6, 6, 9), 9),
        ("a.mat", (9, 16, 28), 28),
        ("a.npy", (20, 30, 3), 1),
        ("a.mat", (8, 8, 3, 5), 5),
        ("a.npy", (6, 6, 9), None),
        ("a.mat", (90, 6, 8), None),
    ],
)
def test_the_axis_that_counts_images_is_judged_or_asked_for(saved, name, shape, images):
    array = np.zeros(shape)
    path = saved(
        name, written(np.save, array) if name == "a.npy" else written(savemat, {"X": array})
    )
    if images is None:
        with pytest.raises(ValueError, match="stack_axis="):
            barlow.show(path)
        assert [barlow.show(path, stack_axis=end)["images"] for end in ("first", "last")] == [
            shape[0],
            shape[2],
        ]
    else:
        assert barlow.show(path)["images"] == images


def test_python_is_told_of_matlabs_stacks_and_of_hyperstacks(saved):
    path = saved("a.mat", stack_files(STACK)["stack.mat"])
    with pytest.warns(UserWarning, match="stack_axis='last'"):
        assert barlow.read(path).shape == (7, 9, 5)
    assert_array_equal(barlow.read(path, stack_axis="last"), STACK)
    ome = written(tifffile.imwrite, np.stack([STACK] * 2, 1), ome=True, metadata={"axes": "TCYX"})
    with pytest.warns(UserWarning, match=r"run through \[5, 2\]"):
        barlow.read(saved("a.tif", ome))


def test_images_keep_their_stored_samples(saved):
    assert_array_equal(barlow.read(saved("a.pgm", b"P2 3 1 4095 0 1 4095 ")), [[0, 1, 4095]])
    colour = np.stack([STACK[0]] * 3, axis=-1) // np.array([1, 2, 3], "u2")
    planes = written(
        tifffile.imwrite, np.moveaxis(colour, -1, 0), photometric="rgb", planarconfig="separate"
    )
    assert_array_equal(barlow.read(saved("a.tif", planes)), colour)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("RGBA", "png"), ("P", "png"), ("P", "tiff"), ("CMYK", "tiff"), ("CMYK", "jpeg")],
)
def test_a_model_sees_the_colours_that_a_viewer_shows(saved, mode, kind):
    image = Image.new("RGB", (16, 16), (204, 51, 0)).convert(mode)
    facts = barlow.show(
        saved(
            f"a.{kind}",
            written(image.save, kind, quality=100) if kind == "jpeg" else written(image.save, kind),
        )
    )
    assert (facts["channels"], facts["greatest"], facts["mean"]) == (
        [3],
        pytest.approx(204, abs=1),
        pytest.approx(85, abs=1),
    )


@pytest.mark.parametrize("depth", ["U8", "16", "24"])
def test_sound_matches_scipy(saved, depth):
    sound = TABLE / 1024
    wav = saved("a.wav", written(soundfile.write, sound, 8000, f"PCM_{depth}", format="WAV"))
    flac = saved(
        "a.flac",
        written(
            soundfile.write,
            soundfile.read(wav)[0],
            8000,
            f"PCM_{depth.replace('U', 'S')}",
            format="FLAC",
        ),
    )
    for path in (wav, flac):
        assert_array_equal(barlow.read(path), wavfile.read(wav)[1], strict=True)
        assert barlow.show(path)["sample_rate"] == 8000


def test_files_on_different_scales_are_not_mixed(command, saved):
    saved("8.png", picture((STACK[0] >> 8).astype("u1"), "png"))
    saved("16.png", picture(STACK[0], "png"))
    saved("slow.wav", written(wavfile.write, 8000, TABLE))
    saved("fast.wav", written(wavfile.write, 16000, TABLE))
    saved("1.tif", picture((STACK[0] / 65535).astype("f4"), "tiff"))
    for first, second, cut in [
        ("8.png", "1.tif", "--patch 2"),
        ("8.png", "16.png", "--patch 2"),
        ("slow.wav", "fast.wav", "--window 2"),
    ]:
        fit = f"fit rectified-net --hidden 1 --max-iter 1 -o m.safetensors {cut} {first}"
        assert "not on one scale" in command(fit, second, status=1)
        command(fit)
        assert "convert it to match" in command("infer m.safetensors", second, status=1)


def huge_png():
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    head = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 16, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(head) + chunk(b"IDAT" + zlib.compress(b"0")) + chunk(b"IEND")
    )


def npy_header(shape):
    header = {"descr": ">f8", "fortran_order": False, "shape": shape}
    return written(np.lib.format.write_array_header_1_0, header)


def deep(levels):
    return {"s": deep(levels - 1) if levels else 1.0}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.npy", npy_header((10**9, 5)), "claims more"),
        ("a.npy", npy_header((10**12, 10**12)), "impossible|damaged"),
        ("a.npy", npy_header((1,) * 40), "limit is 32"),
        ("a.idx", b"\0\0\x0e\2" + struct.pack(">II", 10**9, 2), "claims more"),
        ("a.png", huge_png(), "claims more"),
        ("a.pgm", b"P5 60000 60000 255 ab", "claims more"),
        (
            "a.mat",
            mat73(lambda root: root.create_dataset("X", (10**5, 10**4), "f8", chunks=(9, 9))),
            "claims more",
        ),
        ("a.mat", written(savemat, deep(40)), "nested more than 32"),
        ("a.jpg", picture(RNG.integers(0, 256, (64, 64), "u1"), "jpeg")[:-900], "cut short"),
        ("a.mat", written(savemat, {"Z": TABLE + 1j, "t": np.arange(9)}), '"Z" .complex., "t"'),
        ("a.iml", bytes(100), "3145728 bytes"),
        ("a.npy", written(np.save, np.array([{}])), "pickled objects"),
        ("a.xlsx", written(np.savez, X=TABLE), "save the sheet as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_cannot_be_read_say_why(saved, name, data, message):
    with pytest.raises(ValueError, match=f"{name}: .*({message})"):
        barlow.read(saved(name, data))


@pytest.mark.parametrize("name", all_files())
def test_a_damaged_file_gives_an_error_or_a_value(saved, name):
    whole = all_files()[name]
    for data in damaged(whole, 300):
        with contextlib.suppress(ValueError):
            barlow.show(saved(name, data))
    expected = barlow.read(saved(name, whole), "X" if name == "nested.mat" else None)
    for length in range(0, len(whole), 1 + len(whole) // 300):
        # Text alone cannot tell that it is cut short. The rest is refused, unless nothing was lost.
        with contextlib.suppress(ValueError):
            read = barlow.read(saved(name, whole[:length]))
            assert name.endswith(".csv") or np.array_equal(read, expected), length
