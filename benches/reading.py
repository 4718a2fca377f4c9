"""Time the readers, and measure their memory, at two sizes a factor of ten apart.

python benches/reading.py [megabytes of the larger CSV, 500 by default]

Each case runs in a fresh process, on files that the system has cached. Linux only.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import savemat

COMMAND = Path(__file__).resolve().parents[1] / "target/release/barlow"
CHILD = """
import json, re, sys, time, warnings
import barlow, numpy, pandas, scipy.io
read, path = barlow.read, sys.argv[1]
warnings.simplefilter("ignore")
def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
before, start = megabytes("VmRSS"), time.perf_counter()
result = {call}
print(json.dumps([time.perf_counter() - start, megabytes("VmHWM") - before]))
"""


def in_python(call, path, threads):
    """Seconds, and the rise in peak memory, which counts the pages of a mapped file."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    line = [sys.executable, "-c", CHILD.format(call=call), path]
    return json.loads(subprocess.check_output(line, env=environment))


def on_the_command_line(path):
    """Seconds, and the peak of memory that is not the file's own pages."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [COMMAND, "show", path], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("RssAnon:")[2]
            peak = max(peak, int(status.split()[0]) if status else 0)
            time.sleep(0.002)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1000


def files(folder, megabytes):
    """Each file, with the peer's call that reads it. CSVs repeat one block of 20,000 rows."""
    rng = np.random.default_rng(77)
    numbers = pd.DataFrame(rng.normal(size=(20_000, 40))).add_prefix("x")
    tables = {
        "17 digits.csv": numbers.to_csv(index=False),
        "counts.csv": (numbers.abs() * 30).astype(int).to_csv(index=False),
        "quoted labels, NA.csv": numbers.round(4)
        .mask(numbers > 2)
        .rename(index='row, "{}"'.format)
        .to_csv(na_rep="NA"),
        "decimal commas.csv": numbers.round(4).to_csv(index=False, sep=";", decimal=","),
    }
    for name, text in tables.items():
        header, body = text.split("\n", 1)
        (folder / name).write_text(header + "\n" + body * round(megabytes * 1e6 / len(body)))
        dialect = "sep=';', decimal=','" if "commas" in name else ""
        yield folder / name, f"pandas.read_csv(path, {dialect})"
    array = rng.normal(size=(int(megabytes * 1e6 / 320), 40))
    np.save(folder / "a.npy", array)
    yield folder / "a.npy", "numpy.load(path)"
    savemat(folder / "v7.mat", {"X": array[: len(array) // 4].round(2)}, do_compression=True)
    yield folder / "v7.mat", "scipy.io.loadmat(path)"


if __name__ == "__main__":
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=COMMAND.parents[2], check=True)
    largest = float(sys.argv[1]) if len(sys.argv) > 1 else 500
    for megabytes in (largest / 10, largest):
        with tempfile.TemporaryDirectory() as folder:
            for path, peer in files(Path(folder), megabytes):
                cases = [(peer, path, 1), ("read(path)", path, 1), ("read(path)", path, 2)]
                rounds = [
                    [*(in_python(*case) for case in cases), on_the_command_line(path)]
                    for _ in range(2)
                ]
                best = np.min(rounds, axis=0)
                labels = ["peer", "one thread", "two threads", "show"]
                cells = [
                    f"{label} {seconds:.2f} s {memory:.0f} MB"
                    for label, (seconds, memory) in zip(labels, best, strict=True)
                ]
                print(
                    f"{path.name}, {path.stat().st_size / 1e6:.0f} MB: " + ", ".join(cells),
                    flush=True,
                )
                path.unlink()
