"""Prints the table of docs/performance.md. It stops if two sides give different answers."""

from __future__ import annotations

import argparse
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.measuring import ROOT, Inputs

PACKAGES = ("tbbridge", "numpy", "pyarrow", "tensorboard", "tensorflow", "tbparse", "tensorboardX", "visualdl", "wandb")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)}; default: all")
parser.add_argument("--scale", type=float, default=1, help="shrink the inputs for a quick look; the goals assume 1")
parser.add_argument("--inputs", type=Path, default=ROOT / ".cache/bench", help="where to keep 4 GB of inputs")
arguments = parser.parse_args()
if unknown := set(arguments.cases) - set(CASES):
    parser.error(f"no such case: {', '.join(unknown)}")

print(f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}")
print(", ".join(f"{name} {version(name)}" for name in PACKAGES), end="\n\n")
print("| Work | tbbridge | Against | Result | Goal |\n|---|---|---|---|---|")
for name in arguments.cases or CASES:
    for *cells, met in CASES[name](Inputs(arguments.inputs.resolve(), arguments.scale)):
        print(f"| {' | '.join(cells)}{'' if met else ', **missed**'} |", flush=True)
