"""Write the Python estimators and `docs/options.md` from the options that Rust declares."""

import importlib.machinery
import importlib.util
import itertools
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


IGNORED = "Accepted for scikit-learn's sake, and ignored."
START = "ArrayLike | None"

# Each class's module and base, and the parameters that Python alone has or that take more there.
PYTHON = {
    "RectifiedGaussianNet": ("_rectified", "RectifiedGaussianNetBase", []),
    "KMeans": (
        "_mixture",
        "KMeansBase",
        [
            (
                "init",
                "str | ArrayLike | Callable[..., ArrayLike]",
                "k-means++",
                "'k-means++', 'random', the first centres, or a function that gives them.",
            ),
            ("copy_x", "bool", True, IGNORED),
            ("algorithm", "str", "lloyd", IGNORED),
        ],
    ),
    "GaussianMixture": (
        "_mixture",
        "GaussianMixtureBase",
        [
            ("weights_init", START, None, "The first weights."),
            ("means_init", START, None, "The first means."),
            ("precisions_init", START, None, "The first precisions."),
            ("warm_start", "bool", False, "Start each fit from the last one."),
            ("verbose_interval", "int", 10, IGNORED),
        ],
    ),
    "SelfOrganizingMap": ("_mixture", "MapBase", []),
    "ElasticMap": ("_mixture", "MapBase", []),
    "GenerativeTopographicMap": ("_mixture", "MapBase", []),
    "PCA": (
        "_linear",
        "PCABase",
        [
            (
                "n_components",
                'int | float | Literal["mle"] | None',
                None,
                "A number, a share of the variance to keep, 'mle', or None for all.",
            ),
            ("copy", "bool", True, IGNORED),
            ("svd_solver", "str", "auto", IGNORED),
            ("tol", "float", 0.0, IGNORED),
            ("iterated_power", "int | str", "auto", IGNORED),
            ("n_oversamples", "int", 10, IGNORED),
            ("power_iteration_normalizer", "str", "auto", IGNORED),
        ],
    ),
    "FactorAnalysis": (
        "_linear",
        "FactorAnalysisBase",
        [
            ("noise_variance_init", START, None, "The first noise of each column."),
            ("copy", "bool", True, IGNORED),
            ("svd_method", "str", "randomized", IGNORED),
            ("iterated_power", "int", 3, IGNORED),
        ],
    ),
    "ICA": ("_sparse", "ICABase", []),
    "SparseCoding": ("_sparse", "SparseCodingBase", []),
    "ScaleMixture": ("_scales", "ScaleMixtureBase", []),
    "VarianceHierarchy": (
        "_scales",
        "VarianceHierarchyBase",
        [("components_init", START, None, "The first features, a row each, in the data's units.")],
    ),
    "BoltzmannMachine": ("_binary", "BoltzmannMachineBase", []),
    "LogisticBeliefNet": ("_binary", "LogisticBeliefNetBase", []),
    "HelmholtzMachine": ("_binary", "HelmholtzMachineBase", []),
}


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
    name, (_, base, extra) = model["class"], PYTHON[model["class"]]
    native = tuple(option["name"] for option in model["options"])
    declared = [*map(parameter, model["options"]), *extra, *SHARED]
    parameters = {entry[0]: entry for entry in declared}.values()
    indent = {"initial_indent": " " * 8, "subsequent_indent": " " * 8}
    docs = "\n".join(
        f"    {option} : default={default!r}\n{textwrap.fill(text, 96, **indent)}"
        for option, _, default, text in parameters
    )
    first, *rest = (f"{option}: {kind} = {default!r}" for option, kind, default, _ in parameters)
    signature = ", ".join([first, "*", *rest])
    body = "".join(f"        self.{option} = {option}\n" for option, *_ in parameters)
    return (
        f'class {name}({base}):\n    """{model["summary"]}\n\n'
        f"    Parameters\n    ----------\n{docs}\n\n    See Also\n    --------\n"
        f'    {base} : The fitted attributes.\n    """\n\n'
        f'    _kind = "{model["name"]}"\n    _native_options = {native}\n\n'
        f"    def __init__(self, {signature},) -> None:\n{body}\n"
    )


def estimators(models):
    """The source of `_estimators.py`."""
    shared = {("_base", "Estimator"), ("_inputs", "RandomState")}
    homes = sorted({(module, base) for module, base, _ in PYTHON.values()} | shared)
    bases = "".join(
        f"from barlow.{module} import {', '.join(base for _, base in members)}\n"
        for module, members in itertools.groupby(homes, lambda home: home[0])
    )
    classes = ", ".join(f'"{model["name"]}": {model["class"]}' for model in models)
    source = (
        '"""The estimators. `scripts/generate.py` writes this file from the options in Rust."""\n\n'
        "from collections.abc import Callable, Sequence\nfrom typing import Literal\n\n"
        "from numpy.typing import ArrayLike\n\n"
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
    shared = {option["name"] for option in description["preprocessing"]}
    sections = [
        f"## `{model['class']}` (`{model['name']}`)\n\n"
        f"{table(option for option in model['options'] if option['name'] not in shared)}\n"
        for model in description["models"]
    ]
    page = [
        "# Options\n",
        "Names are the same in Rust and Python. On the command line, `max_iter` is `--max-iter`\n"
        "and lists have commas: `--hidden 144,16`. `scripts/generate.py` writes this page.\n",
        *sections,
        f"## Preprocessing, for every model\n\n{table(description['preprocessing'])}\n",
        f"## `infer`\n\n{table(description['infer'])}\n",
        f"## `likelihood` and `score`, for nets of binary units\n\n{table(description['score'])}\n",
        f"## Reading files\n\n{table(description['read'])}\n",
    ]
    return {
        ROOT / "python/barlow/_estimators.py": estimators(description["models"]),
        ROOT / "docs/options.md": "\n".join(page),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
