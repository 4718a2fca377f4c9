"""Reading and writing data files."""

import importlib
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path as FilePath
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from barlow import _inputs, _native
from barlow._inputs import Path

_FLAG = re.compile(
    r"(?<= )--(variable|transpose|columns|header|skip|delimiter|decimal|encoding|stack-axis"
    r"|sample-rate)\b"
)


def _for_python(message: str) -> str:
    """A message with its command-line flags spelled as arguments."""
    return _FLAG.sub(lambda flag: flag[1].replace("-", "_") + "=", message)


@contextmanager
def _telling() -> Iterator[list[str]]:
    """Yields a list for notes, which become warnings."""
    notes: list[str] = []
    try:
        yield notes
    except ValueError as error:
        raise ValueError(_for_python(str(error))) from None
    for note in dict.fromkeys(notes):
        warnings.warn(_for_python(note), stacklevel=4)


def _options(columns: Any = None, **options: Any) -> str:
    if columns is not None:
        columns = [str(name) for name in ([columns] if np.isscalar(columns) else columns)]
    return _inputs.encode({"columns": columns, **options})


def read(
    path: Path,
    variable: str | None = None,
    *,
    columns: str | int | Sequence[str | int] | None = None,
    transpose: bool = False,
    stack_axis: Literal["first", "last", "none"] | None = None,
    header: bool | None = None,
    skip: int = 0,
    delimiter: Literal["tab", "semicolon", "bar", "comma", "space"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    as_frame: bool = False,
) -> Any:
    """A data file as an array with its stored values, type and shape; a folder as a list of them.

    It reads .npy, .npz, .mat, HDF5, IDX, PNG, JPEG, PNM, TIFF, van Hateren, WAV, FLAC, CSV and TSV
    files. Pages lie along the first axis, and colours and sound channels along the last. Whatever
    is left out, such as a column of text, is named in a warning.

    Parameters
    ----------
    variable : str
        The array to take from a file that holds several, as in "X", "trial.rates" or "page0".
    columns : list
        The columns to read, after any transposing: names, numbers from 1, or ranges such as "2:5".
    transpose : bool
        Swap a table's rows and columns.
    stack_axis : {"first", "last", "none"}
        Where an array counts its images. With "last", as in MATLAB, that axis is moved to the
        front, where models look for it.
    header, skip, delimiter, decimal, encoding
        For a text table that is ambiguous: whether its first row holds names, lines to pass over,
        what parts its cells, its decimal mark and its character set.
    as_frame : bool
        Return a table as a pandas DataFrame, whose names then travel into a model.
    """
    options = _options(
        columns,
        variable=variable,
        transpose=transpose,
        stack_axis=stack_axis,
        header=header,
        skip=skip,
        delimiter=delimiter,
        decimal=decimal,
        encoding=encoding,
    )
    is_folder, arrays = FilePath(path).is_dir(), []
    with _telling() as notes:
        files, strays = _native.folder_files(path) if is_folder else ([path], [])
        notes += strays
        for file in files:
            array, names, remarks = _native.read(file, options)
            notes += remarks
            if array.ndim > 2 and stack_axis == "last":
                array = np.moveaxis(array, -1, 0)
            elif array.ndim > 2 and stack_axis is None and FilePath(file).suffix.lower() == ".mat":
                notes.append(
                    "MATLAB counts images along the last axis and models along the first; "
                    "pass --stack-axis'last' to move it"
                )
            arrays.append(
                importlib.import_module("pandas").DataFrame(array, columns=names, copy=False)
                if as_frame
                else array
            )
    return arrays if is_folder else arrays[0]


def show(path: Path, variable: str | None = None, **options: Any) -> dict[str, Any]:
    """What `barlow show` says of a data file or folder, such as a sound's `sample_rate`.

    `options` are those of `read`.
    """
    with _telling():
        return dict(json.loads(_native.show(path, _options(variable=variable, **options))))


def write(
    path: Path, X: ArrayLike, *, names: Sequence[str] | None = None, sample_rate: int | None = None
) -> None:
    """Write an array, all at once or not at all, in the format that the extension picks.

    That is .npy, .npz, .mat, .csv, .tsv, .png, .tif or .wav. `names` are those of a table's
    columns, by default a DataFrame's own. Whatever the format cannot hold is named in a warning.
    """
    array = np.asarray(_inputs.unmasked(X))
    if array.dtype.kind == "O" and hasattr(X, "to_numpy"):
        array = X.to_numpy(np.float64, na_value=np.nan)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"only real numbers can be written, not {array.dtype}")
    values = _inputs.borrowable(array.astype(np.float64, copy=False))
    labels = _inputs.column_names(X) if names is None else [str(name) for name in names]
    with _telling() as notes:
        if hasattr(X, "columns") and list(getattr(X, "index", [])) != list(range(len(values))):
            notes.append("left out the DataFrame's index")
        if array.dtype.kind in "iu" and (np.abs(values) > 2**53).any():
            notes.append("rounded whole numbers beyond 2^53 to double precision")
        if note := _native.write(path, values, array.dtype.name, labels, sample_rate):
            notes.append(note)
