"""An emulated Damiao motor that turns one inertia, and keeps a log. It is quicker than a twin's MuJoCo."""

import math
from dataclasses import dataclass

from goodtake.sim.emulators.damiao_motor import (
    MIT,
    POS_FORCE,
    POS_VEL,
    SCALES,
    VEL,
    DamiaoMotor,
    ShaftCommand,
)

INERTIAS_KG_M2 = {"DM4310": 0.01, "DM4340": 0.16, "DM8009": 0.2}
FRICTION_NM_S = 0.05
SERVO_RATE_1_S = 60.0


@dataclass(frozen=True)
class Obstacle:
    """Something springy that a joint meets at an angle of its shaft, when it turns in one direction."""

    angle_rad: float
    direction: int = 1
    stiffness_nm_rad: float = 1000.0

    def torque_nm(self, position_rad):
        """What the motor exerts on it."""
        return (
            self.direction * self.stiffness_nm_rad * max(self.direction * (position_rad - self.angle_rad), 0)
        )


class BenchMotor(DamiaoMotor):
    """It rests where it is put until it has been on once. From then on it falls when switched off."""

    def __init__(self, can_id, model, stops_rad=(-math.inf, math.inf)):
        super().__init__(can_id, model)
        self.inertia, self.stops_rad, self.load_nm = INERTIAS_KG_M2[model], stops_rad, 0.0
        self.in_the_air = False
        self.obstacle = None
        """An Obstacle that the joint meets."""
        self.heard = []
        """The name of everything that it was sent, bar commands and requests for its state."""
        self.targets = []
        """Every position commanded, as the encoder counts."""

    def advance(self, seconds):
        self.let_time_pass(seconds)
        mode, command = self.mode, self.command if self.enabled else None
        if command is None and not self.in_the_air:
            return
        reading = self.position_rad + self.encoder_offset_rad
        if command is None or mode == MIT:
            mit = command or ShaftCommand()
            # Implicit Euler, so that stiff gains are stable at any step.
            pull = (
                mit.kp * (mit.position_rad - reading)
                + mit.kd * mit.velocity_rad_s
                + mit.torque_nm
                - self.load_nm
            )
            resistance = self.inertia + seconds * (mit.kd + FRICTION_NM_S + seconds * mit.kp)
            self.velocity_rad_s = (self.inertia * self.velocity_rad_s + seconds * pull) / resistance
            self.torque_nm = pull + self.load_nm - mit.kd * self.velocity_rad_s
        elif mode == VEL:
            self.velocity_rad_s, self.torque_nm = (
                command.velocity_rad_s,
                math.copysign(0.1, command.velocity_rad_s),
            )
        else:
            wanted = (command.position_rad - reading) * -math.expm1(-SERVO_RATE_1_S * seconds) / seconds
            fastest = command.velocity_rad_s
            self.velocity_rad_s, self.torque_nm = max(-fastest, min(fastest, wanted)), self.load_nm
        free = self.position_rad + self.velocity_rad_s * seconds
        if self.obstacle and command and mode in (MIT, POS_VEL) and self.obstacle.torque_nm(free):
            free = self._press(free, command)
        self.position_rad = max(self.stops_rad[0], min(self.stops_rad[1], free))
        if self.position_rad != free:
            if command and mode != MIT:
                self.torque_nm = math.copysign(
                    command.torque_nm if mode == POS_FORCE else 2.0, self.velocity_rad_s
                )
            elif command:
                self.torque_nm = command.kp * (command.position_rad - reading) + command.torque_nm
            self.velocity_rad_s = 0.0

    def _press(self, free_rad, command):
        """Where the obstacle lets it get to. Position control pushes with all its torque if need be."""
        obstacle, most_nm = self.obstacle, SCALES[self.model][2]
        pull_nm = obstacle.direction * most_nm
        if self.mode == MIT:
            error_rad = command.position_rad - self.position_rad - self.encoder_offset_rad
            pull_nm = command.kp * error_rad + command.torque_nm
        spare_nm = max(obstacle.direction * (max(-most_nm, min(most_nm, pull_nm)) - self.load_nm), 0)
        depth_rad = obstacle.direction * (free_rad - obstacle.angle_rad)
        reached_rad = obstacle.angle_rad + obstacle.direction * min(
            depth_rad, spare_nm / obstacle.stiffness_nm_rad
        )
        self.velocity_rad_s = 0.0
        self.torque_nm = self.load_nm + obstacle.torque_nm(reached_rad)
        return reached_rad

    def _take_command(self, data):
        super()._take_command(data)
        if self.mode != VEL:
            self.targets.append(self.command.position_rad)

    def _obey_order(self, code):
        self.heard.append({0xFB: "clear", 0xFC: "enable", 0xFD: "disable", 0xFE: "zero"}.get(code))
        was_on = self.enabled
        super()._obey_order(code)
        if self.enabled and not was_on:
            self.in_the_air = self.command is not None

    def _use_register(self, data):
        self.heard += {0x55: [f"write {data[3]}"], 0xAA: ["save"]}.get(data[2], [])
        return super()._use_register(data)
