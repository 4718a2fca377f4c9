"""Write the Python estimators and `docs/options.md` from the options that Rust declares."""

import importlib.machinery
import importlib.util
import json
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

SHARED = [
    (
        "random_state",
        "RandomState",
        None,
        "The seed. The same seed gives the same bits on any number of threads.",
    ),
    (
        "n_jobs",
        "int | None",
        None,
        "Threads. None means OMP_NUM_THREADS if that is set, and otherwise every core.",
    ),
    ("verbose", "bool", False, "Show a progress bar on a terminal."),
]


def described():
    """Loads the native module alone, since the package needs the file that is being written."""
    package = importlib.util.find_spec("barlow").submodule_search_locations
    spec = importlib.machinery.PathFinder.find_spec("barlow._native", package)
    native = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(native)
    return json.loads(native.describe())


def parameter(option):
    """An option's name, annotation, default and help in Python."""
    annotation, default = option["annotation"], option["default"]
    if option["automatic"]:
        annotation, default = f'{annotation} | Literal["auto"]', "auto"
    elif default is None:
        annotation += " | None"
    default = tuple(default) if isinstance(default, list) else default
    return option["name"], annotation, default, option["help"]


def estimator(model):
    """The source of one class."""
    name, parameters = model["class"], [*map(parameter, model["options"]), *SHARED]
    indent = {"initial_indent": " " * 8, "subsequent_indent": " " * 8}
    docs = "\n".join(
        f"    {option} : default={default!r}\n{textwrap.fill(text, 96, **indent)}"
        for option, _, default, text in parameters
    )
    signature = "".join(
        f"{option}: {kind} = {default!r}," for option, kind, default, _ in parameters
    )
    body = "".join(f"        self.{option} = {option}\n" for option, *_ in parameters)
    return (
        f'class {name}({name}Base):\n    """{model["summary"]}\n\n'
        f"    Parameters\n    ----------\n{docs}\n\n    See Also\n    --------\n"
        f'    {name}Base : The fitted attributes.\n    """\n\n'
        f'    _kind = "{model["name"]}"\n\n'
        f"    def __init__(self, *, {signature}) -> None:\n{body}\n"
    )


def estimators(models):
    """The source of `_estimators.py`."""
    bases = "".join(
        f"from barlow._{model['name'].split('-')[0]} import {model['class']}Base\n"
        for model in models
    )
    classes = ", ".join(f'"{model["name"]}": {model["class"]}' for model in models)
    source = (
        '"""The estimators. `scripts/generate.py` writes this file from the options in Rust."""\n\n'
        "from collections.abc import Sequence\nfrom typing import Literal\n\n"
        "from barlow._base import Estimator\nfrom barlow._inputs import RandomState\n"
        f"{bases}{''.join(map(estimator, models))}"
        f"CLASSES: dict[str, type[Estimator]] = {{{classes}}}\n"
    )
    command = [sys.executable, "-m", "ruff", "format", "-"]
    return subprocess.run(
        command, input=source, cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout


def table(options):
    """A Markdown table of options."""
    lines = ["| Option | Default | Values | Meaning |", "|---|---|---|---|"]
    for option in options:
        name, _, default, text = parameter(option)
        lines.append(f"| `{name}` | `{default!r}` | {option['values']} | {text} |")
    return "\n".join(lines)


def generated():
    """The text of each generated file."""
    description = described()
    sections = [
        f"## `{model['class']}` (`{model['name']}`)\n\n{table(model['options'])}\n"
        for model in description["models"]
    ]
    page = [
        "# Options\n",
        "Names are the same in Rust and Python. On the command line, `max_iter` is `--max-iter`\n"
        "and lists have commas: `--hidden 144,16`. `scripts/generate.py` writes this page.\n",
        *sections,
        f"## `infer`\n\n{table(description['infer'])}\n",
        f"## Reading files\n\n{table(description['read'])}\n",
    ]
    return {
        ROOT / "python/barlow/_estimators.py": estimators(description["models"]),
        ROOT / "docs/options.md": "\n".join(page),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
