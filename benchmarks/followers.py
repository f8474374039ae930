"""How do grip, impedance control and clearance fare on twins whose masses and friction are off?

python -m benchmarks.followers [--takes N]
"""

import argparse
import tempfile
from pathlib import Path

from goodtake.cli.console import table
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.sim.twin.operated import OperatedTwin
from testbed.follower_trials import HEAVY, IMPEDANCE, LIGHT, lifted_sheet_m, swing_into_post
from testbed.sim_takes import random_cell, sim_campaign, wait_until
from testbed.twins import MAKES

PLANTS = {"heavy": HEAVY, "light": LIGHT}
RIGS = {"OpenArm": ("openarm", ""), "DK1, position": ("dk1", ""), "DK1, impedance": ("dk1", IMPEDANCE)}
SWINGS_S = (2.0, 0.6, 0.35)
FIRST_SEED = 6_000_000


def one_take(rig_name, task, errors, seed, root):
    """Return whether an expert's take succeeded, was held, and was ever stopped short."""
    make, settings = RIGS[rig_name]
    rig = OperatedTwin(MAKES[make], task, cameras=False, errors=errors, rig_settings=settings)
    with open_station(rig, root) as station:
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        rig.set_scene(random_cell(sim_campaign(task), seed), seed)
        wait_until(station, lambda: rig.ready)
        rig.start_operator(1.0, seed)
        stopped_short = False
        while not rig.operator_done:
            station.advance(0.05)
            stopped_short |= any("stop short" in each for each in station.status().arms.warnings)
        return rig.truth().succeeded, station.status().arms.state is not ArmState.FOLLOW, stopped_short


def blocked(*trial):
    share, arms, _ = swing_into_post(*trial)
    return f"{share:.0%}, {arms.cause or 'not held'}"


def main(takes, root):
    rows = [
        [make, plant, f"{100 * lifted_sheet_m(make, errors, root):.1f}"]
        for make in MAKES
        for plant, errors in PLANTS.items()
    ]
    print(table(["Twin", "Plant", "Sheet lifted, of 6 cm"], rows))
    rows = [
        [
            name,
            plant,
            *(blocked(RIGS[name][1], errors, each, root) for each in SWINGS_S),
        ]
        for name in list(RIGS)[1:]
        for plant, errors in PLANTS.items()
    ]
    print(table(["Peak torque over limit", "Plant", *(f"{0.9 / each:.1f} rad/s" for each in SWINGS_S)], rows))
    rows = []
    for name in RIGS:
        for task in ("l1", "l2", "l3"):
            plants = list(PLANTS.values())
            done = [one_take(name, task, plants[at % 2], FIRST_SEED + at, root) for at in range(takes)]
            rows.append([name, task, takes, *map(sum, zip(*done, strict=True))])
    print(table(["Twin", "Task", "Takes", "Succeeded", "Held", "Stopped short"], rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=6)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().takes, Path(scratch))
