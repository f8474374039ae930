"""Does a powered leader carry itself, pass a contact on without ringing, and lower the force of an insertion?

python -m benchmarks.feedback [weight] [zeros] [press] [insertion] [--takes N]
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from goodtake.base.errors import GoodtakeError
from goodtake.cli.console import table
from goodtake.collect.station import open_station
from goodtake.collect.status import ArmState
from goodtake.sim.twin.bodies import PlantErrors
from goodtake.sim.twin.makes import OPENARM_TWIN
from goodtake.sim.twin.operated import OperatedTwin
from testbed import powered_leaders as twin
from testbed.sim_takes import random_cell, record_take, sim_campaign

ERRORS = [PlantErrors(mass, friction) for mass, friction in product((0.85, 1.15), (0.5, 1.5))]
FEEDBACK = f"{twin.POWERED}\nforce_feedback = 0.5"
TOUR_DEG = (
    (30, 20, 10, 60, 20, 10, -20),
    (70, 10, -20, 20, -30, -20, 30),
    (20, 60, 40, 50, 0, 30, 50),
    (-10, 30, 30, 110, 50, 20, 0),
)
"""The poses that the hand visits, 2 s apart. None is one in which the leaders were weighed."""
FIRST_SEED = 7_000_000


def plant_name(errors):
    return f"{errors.mass_scale - 1:+.0%}, {errors.friction_scale - 1:+.0%}"


def tour(root, errors, settings, weights=None):
    """The RMS of a hand's joint torques on the tour, and the worst drift when it lets go for 3 s."""
    with twin.connected(root, errors, settings, weights) as (plant, station):
        torques_nm, drifts = [], []
        if settings:
            twin.power(plant, station)
        for pose_deg, seconds in product(TOUR_DEG, (2.0, 0.5)):
            torques_nm.append(twin.move_hands(plant, station, twin.both_arms(pose_deg), seconds))
        for pose_deg in TOUR_DEG if settings else ():
            for seconds in (2.0, 0.5):
                twin.move_hands(plant, station, twin.both_arms(pose_deg), seconds)
            drifts.append(twin.let_go(plant, station, 3.0))
            plant.leading_hands.hold_at(plant.leaders.position_rad)
    rms_nm = np.sqrt(np.square(np.concatenate(torques_nm)[:, twin.RIGHT]).sum(axis=1).mean())
    return rms_nm, np.max(drifts or [(0, 0)], axis=0)


def weight(root, _options):
    rows = []
    for errors in ERRORS:
        limp_nm, _ = tour(root, errors, "")
        for name, weights in (("weighed", twin.weights(errors)), ("maker's figures", None)):
            rms_nm, (travel_m, speed_m_s) = tour(root, errors, twin.POWERED, weights)
            carried = f"{limp_nm:.1f}", f"{rms_nm:.2f}", f"{rms_nm / limp_nm:.0%}"
            rows.append([plant_name(errors), name, *carried, f"{travel_m * 1000:.1f}", f"{speed_m_s:.2f}"])
    return table(["Mass, friction", "Leader", "Limp Nm", "Powered Nm", "Share", "Drift mm", "Top m/s"], rows)


def zeros(root, _options):
    """A leader that is powered with a wrong model, raised and let go, beside a limp one that is dropped."""
    rows = []
    for name, spoil in {
        "limp": None,
        "joint 1 zeroed 30° off": lambda plant: twin.shift_zero(plant, 8, 30),
        "joint 1 zeroed 10° off": lambda plant: twin.shift_zero(plant, 8, 10),
        "joint 3 zeroed 60° off": lambda plant: twin.shift_zero(plant, 10, -60),
        "joint 6 zeroed 30° off": lambda plant: twin.shift_zero(plant, 13, 30),
        "leaders' plugs swapped": twin.swap_leaders,
    }.items():
        speeds_m_s, endings = zip(*(raised_and_let_go(root, spoil, pose) for pose in TOUR_DEG), strict=True)
        rows.append([name, f"{max(speeds_m_s):.2f}", ", ".join(sorted(set(endings)))])
    return table(["Case", "Top m/s", "What happened"], rows)


def raised_and_let_go(root, spoil, pose_deg):
    """The top speed of a leader that nobody holds, and what became of it. Closed grippers hide a swap."""
    pose_rad = twin.both_arms(pose_deg) * np.tile([1] * 7 + [0], 2)
    with twin.connected(root, pose_rad=pose_rad, spoil=spoil) as (plant, station):
        if not spoil:
            return twin.let_go(plant, station, 2.0)[1], "fell"
        twin.put_leaders_at(plant, twin.HANGING_RAD)
        try:
            station.power_leaders()
        except GoodtakeError:
            return 0.0, "refused"
        _, rising_m_s = twin.let_go(plant, station, 2.6)
        if station.status().arms.leader_power != "on":
            return rising_m_s, "gave up while taking its weight"
        plant.leading_hands.weight_share = 0.0
        plant.leading_hands.hold_at(plant.leaders.position_rad)
        twin.move_hands(plant, station, pose_rad, 3.0)
        _, speed_m_s = twin.let_go(plant, station, 2.0)
        return max(
            rising_m_s, speed_m_s
        ), "braked" if station.status().arms.leader_power == "on" else "gave up"


def press(root, _options):
    rows = []
    for errors, is_spoilt in product(ERRORS, (False, True)):
        with twin.connected(root, errors, FEEDBACK, twin.weights(errors)) as (plant, station):
            twin.power(plant, station)
            twin.follow(plant, station)
            if is_spoilt:
                twin.spoil_wires(plant)
            station.advance(1.2)
            free_m, _ = twin.let_go(plant, station, 2.0)
            plant.leading_hands.hold_at(plant.leaders.position_rad)
            twin.touch_table(plant, station)
            forces_n = []
            for _ in range(6):
                twin.lower_hand(plant, station, 0.005, 0.2)
                station.advance(0.6)
                forces_n.append((twin.table_force_n(plant), twin.felt_force_n(plant)))
            pressed_n, felt_n = np.array(forces_n).T
            twin.knock(plant, station)
            held = twin.leader_speeds_rad_s(plant, station, 3.0).reshape(3, -1).max(axis=1)
            plant.leading_hands.let_go()
            free = twin.leader_speeds_rad_s(plant, station, 3.0).reshape(3, -1).max(axis=1)
            arms = station.status().arms
        rows.append(
            [
                plant_name(errors),
                "10 ms, 5%" if is_spoilt else "sound",
                f"{free_m * 1000:.1f}",
                f"{pressed_n[0]:.0f} to {pressed_n[-1]:.0f}",
                f"{felt_n[0]:.0f} to {felt_n[-1]:.0f}",
                f"{np.polyfit(pressed_n, felt_n, 1)[0]:.2f}",
                f"{np.corrcoef(pressed_n, felt_n)[0, 1]:.3f}",
                *(" ".join(f"{speed:.3f}" for speed in each) for each in (held, free)),
                " ".join(arms.warnings) or arms.state,
            ]
        )
    heads = ["Mass, friction", "Buses", "Free drift mm", "Pressed N", "Felt N", "Slope", "r"]
    return table([*heads, "Knocked, rad/s", "Let go, rad/s", "Ends as"], rows)


def insert_once(root, errors, settings, seed):
    """A take's peak force of the peg and the arms on the table and the hole, and whether it succeeded.

    Each take has a twin of its own: with much friction, a wrist can stick short of the start pose."""
    campaign = sim_campaign("l3")
    rig = OperatedTwin(OPENARM_TWIN, "l3", cameras=False, errors=errors, rig_settings=settings)
    twin.use_weights(rig, "_file_rig", twin.weights(errors))
    step, forces_n = rig.step, []

    def step_and_measure():
        step()
        forces_n.append(np.linalg.norm(twin.pushing_force_n(rig.plant.followers)))

    rig.step = step_and_measure
    with open_station(rig, root) as station:
        station.power_leaders()
        station.advance(3.0)
        station.engage()
        station.wait_for(ArmState.FOLLOW)
        forces_n.clear()
        take = record_take(station, rig, campaign, random_cell(campaign, seed), 0.8, seed)
    return max(forces_n), take.truth.succeeded


def insertions(root, errors, settings, takes):
    seeds = range(FIRST_SEED, FIRST_SEED + takes)
    return np.array([insert_once(root, errors, settings, seed) for seed in seeds]).T


def insertion(root, options):
    rows = []
    for errors in (ERRORS[1], ERRORS[2]):
        (without_n, done_without), (with_n, done_with) = (
            insertions(root, errors, settings, options.takes) for settings in (twin.POWERED, FEEDBACK)
        )
        rows.append(
            [
                plant_name(errors),
                *(" ".join(f"{peak:.0f}" for peak in each) for each in (without_n, with_n)),
                f"{np.median(without_n):.0f} -> {np.median(with_n):.0f}",
                f"{done_without.sum():.0f} -> {done_with.sum():.0f}",
            ]
        )
    return table(["Mass, friction", "Peaks without, N", "Peaks with, N", "Median", "Succeeded"], rows)


def main():
    parts = {part.__name__: part for part in (weight, zeros, press, insertion)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--takes", type=int, default=5)
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as root:
            print(parts[name](Path(root), options), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
