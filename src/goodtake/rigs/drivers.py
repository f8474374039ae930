"""The tables of follower, leader and sensor drivers that a rig file can name, one line a driver.

A driver's settings, their validation and its construction all live in the driver's own file. The pages under
docs/contributing/ show how to add one of each kind.
"""

from goodtake.rigs.driver_settings import DriverTable

FOLLOWERS: DriverTable = {
    "dk1": "goodtake.rigs.followers.dk1:Dk1File",
    "openarm-v1": "goodtake.rigs.followers.openarm:OpenArmFile",
    "openarm-v2": "goodtake.rigs.followers.openarm:OpenArmFile",
    "lerobot": "goodtake.rigs.followers.lerobot:LeRobotFile",
}
"""Subclasses of `RigFile`, by the rig file's `robot`."""

LEADERS: DriverTable = {
    "dk1": "goodtake.rigs.leaders.dk1:Dk1LeaderSettings",
    "openarm": "goodtake.rigs.leaders.openarm:OpenArmLeaderSettings",
    "ker": "goodtake.rigs.leaders.ker:KerSettings",
    "lerobot": "goodtake.rigs.leaders.lerobot:LeRobotLeaderSettings",
    "keyboard": "goodtake.rigs.leaders.jog.settings:KeyboardSettings",
    "gamepad": "goodtake.rigs.leaders.jog.settings:GamepadSettings",
    "vr": "goodtake.rigs.leaders.jog.settings:VrSettings",
}
"""Subclasses of `LeaderSettings`, by a leader's `driver`."""

SENSORS: DriverTable = {
    # None is built in.
}
"""Subclasses of `SensorSettings`, by a sensor's `driver`."""
