"""Small files in every format, written by other libraries. As a script, it seeds the fuzzer."""

import gzip
import io
import struct
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import soundfile
import tifffile
from PIL import Image
from scipy import sparse
from scipy.io import savemat, wavfile

FIXTURES = Path(__file__).parent / "fixtures"


def written(write, *args, **options):
    file = io.BytesIO()
    write(file, *args, **options)
    return file.getvalue()


def idx(array):
    code = {"u1": 8, "i1": 9, "i2": 11, "i4": 12, "f4": 13, "f8": 14}[array.dtype.str[1:]]
    header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def mat73(fill):
    """MATLAB's version 7.3, with whatever `fill` puts in its HDF5."""
    file = io.BytesIO()
    with h5py.File(file, "w", userblock_size=512) as root:
        fill(root)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + file.getvalue()[128:]


def put(group, name, array, kind="double", **options):
    group.create_dataset(name, data=array.T, **options).attrs["MATLAB_class"] = np.bytes_(kind)


def picture(array, kind, **options):
    return written(Image.fromarray(array).save, kind, **options)


def table_files(X):
    """A table of 16-bit whole numbers, in every format that holds one."""
    frame = pd.DataFrame(X).add_prefix("c")
    return {
        "a.npy": written(np.save, X),
        "big.npy": written(np.save, np.asfortranarray(X).astype(">f8")),
        "a.npz": written(np.savez, X=X.astype("i8"), rate=3),
        "deflated.npz": written(np.savez_compressed, X=X.astype("f4")),
        "v4.mat": written(savemat, {"X": X}, format="4"),
        "v5.mat": written(savemat, {"X": X, "note": "text", "about": {"rate": 3}}),
        "v7.mat": written(savemat, {"X": X.astype(float)}, do_compression=True),
        "sparse.mat": written(savemat, {"X": sparse.csc_array(X.astype(float))}),
        "v73.mat": mat73(lambda root: put(root, "X", X.astype(float), compression="gzip")),
        "a.idx": idx(X),
        "a-idx2-ubyte.gz": gzip.compress(idx(X), mtime=0),
        "a.csv": frame.to_csv().encode(),
        "german.csv": frame.astype(float).to_csv(sep=";", decimal=",").encode("utf-16"),
        "a.tsv.gz": gzip.compress(frame.to_csv(sep="\t", index=False).encode(), mtime=0),
        "a.wav": written(wavfile.write, 8000, X),
        "big.wav": written(soundfile.write, X, 8000, format="WAV", endian="BIG"),
        "long.wav": written(soundfile.write, X, 8000, format="RF64"),
        "a.flac": written(soundfile.write, X, 8000, format="FLAC"),
    }


def stack_files(stack):
    """A stack of 16-bit images, in every format that holds one."""
    last = np.moveaxis(stack, 0, -1)
    return {
        "stack.npy": written(np.save, stack),
        "stack.mat": written(savemat, {"X": last}),
        "stack73.mat": mat73(lambda root: put(root, "X", last, "uint16")),
        "stack.idx": idx(stack.astype("i4")),
        "stack.tif": written(tifffile.imwrite, stack, photometric="minisblack"),
        "deflated.tif": written(
            tifffile.imwrite, stack, photometric="minisblack", compression="zlib", byteorder=">"
        ),
        "float.tif": written(
            tifffile.imwrite, stack.astype("f4"), photometric="minisblack", bigtiff=True
        ),
        "truncated.tif": written(tifffile.imwrite, stack, photometric="minisblack", truncate=True),
        "imagej.tif": written(
            tifffile.imwrite, stack, imagej=True, truncate=True, metadata={"axes": "TYX"}
        ),
    }


def all_files():
    numbers = np.random.default_rng(0).integers(0, 250, (2, 6, 6, 3))
    grey, colour = numbers[0, ..., 0].astype("u1"), numbers[0].astype("u1")
    nested = {"X": grey, "s": {"c": np.array([grey, "a"], object), "t": {"u": 1j}}}
    return {
        **table_files(numbers[0, :, 0].astype("i2")),
        **stack_files(numbers[..., 0].astype("u2")),
        "nested.mat": written(savemat, nested),
        "named.npz": written(np.savez, data=grey, columns=list("abcdef")),
        "messy.csv": b'Title\n\nid,"a b",c,who\nms,ms,V,\n1,"1,234.5",NA,"x\ny"\n2,3,4,z\n'
        b"Total,5,6,\n",
        "a.png": picture(colour, "png"),
        "a.jpg": picture(colour, "jpeg"),
        "a.pgm": picture(grey, "ppm"),
        "palette.tif": written(Image.fromarray(colour).quantize(4).save, "tiff"),
        "24.wav": written(soundfile.write, grey / 256, 8000, "PCM_24", format="WAV"),
    }


def damaged(data, count):
    """Copies with a few bytes changed."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        copy = bytearray(data)
        for place in rng.integers(len(copy), size=rng.integers(1, 4)):
            copy[place] = rng.choice([*b"\0\x7f\xff019-(,", rng.integers(256)])
        yield bytes(copy)


if __name__ == "__main__":
    models = {path.name: path.read_bytes() for path in FIXTURES.glob("*.safetensors")}
    for name, data in (all_files() | models).items():
        kinds = {".csv": 0, ".mat": 1, ".npz": 2, ".idx": 3, ".safetensors": 5}
        Path(sys.argv[1], name).write_bytes(bytes([kinds.get(Path(name).suffix, 4)]) + data)
