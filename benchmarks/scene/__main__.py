"""Prints the figures of the scene check.

python -m benchmarks.scene simulated|real|live [--set NAME] [--cache FOLDER]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.scene import live, real, simulated
from goodtake.cli.console import table


def show(columns):
    names = dict.fromkeys(name for figures in columns.values() for name in figures)
    rows = [(name, *(figures.get(name, "") for figures in columns.values())) for name in names]
    print(table(("", *columns), rows), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["simulated", "real", "live"])
    parser.add_argument("--set", default="held-out", help="Or tuning. Simulated: also tuning-2, tuning-3.")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "goodtake-scenes")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    if options.part == "simulated":
        show({each: simulated.all_figures(options.set, each, options.cache) for each in simulated.CONDITIONS})
    elif options.part == "real":
        show({name: real.figures(footage) for name, footage in real.FOOTAGE[options.set].items()})
        show({"fixed cameras, turned": real.camera_figures()})
    else:
        show({"not checked": live.figures(False), "checked": live.figures(True)})


if __name__ == "__main__":
    main()
