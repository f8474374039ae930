"""Inverse kinematics of one arm: the joint angles that put its hand in a pose, within the joint limits."""

from dataclasses import dataclass

import cv2
import numpy as np

from goodtake.robots.kinematics import Floats, KinematicChain, Vector

_CONVERGED_STEP_RAD = 0.003


@dataclass(frozen=True)
class Pose:
    """A position and a rotation matrix, in the rig's frame."""

    position_m: Floats
    rotation: Floats

    def shifted(self, by_m: Floats | tuple[float, float, float]) -> "Pose":
        return Pose(self.position_m + by_m, self.rotation)

    def carried(self, start: "Pose", end: "Pose") -> "Pose":
        """Return where this pose goes if it is fixed to something that moves from `start` to `end`."""
        turn = end.rotation @ start.rotation.T
        return Pose(end.position_m + turn @ (self.position_m - start.position_m), turn @ self.rotation)

    @property
    def yaw_rad(self) -> float:
        """The angle of the pose's y axis from the rig's, which a hand's tilt does not change."""
        return float(np.arctan2(-self.rotation[0, 1], self.rotation[1, 1]))


def rotation_vector(rotation: Floats) -> Floats:
    """Return a rotation matrix as its axis times its angle in radians."""
    return np.asarray(cv2.Rodrigues(rotation)[0][:, 0])


def rotation_matrix(vector_rad: Floats) -> Floats:
    """Return the rotation about a vector's direction, by its length in radians."""
    return np.asarray(cv2.Rodrigues(vector_rad)[0])


@dataclass(frozen=True, eq=False)
class HandFrame:
    """A frame that is fixed to an arm's last link, such as the point between its fingertips."""

    chain: KinematicChain
    rotation: Floats
    """Its rotation within the last link's frame."""
    offset_m: Vector
    """Its origin from the last joint, along its own axes."""
    origin_m: Vector = (0.0, 0.0, 0.0)
    """Where the chain's origin lies in the frame in which poses are given."""

    @classmethod
    def of_tool(cls, chain: KinematicChain) -> "HandFrame":
        """Return the frame at a chain's tool point, with the axes of its last link."""
        return cls(chain, np.eye(3), chain.tool_m)

    def pose(self, position_rad: Floats) -> Pose:
        """Return the frame's pose at these joint angles, by forward kinematics."""
        return self.pose_in(*self.chain.frames(position_rad))

    def pose_in(self, origins_m: Floats, turns: Floats) -> Pose:
        """Return the frame's pose, given the chain's `frames`."""
        rotation = turns[-1] @ self.rotation
        return Pose(origins_m[-2] + rotation @ self.offset_m + self.origin_m, rotation)


@dataclass(frozen=True, eq=False)
class IkSolver:
    """Solves for one arm's joint angles by Levenberg-Marquardt, with the joint limits as hard bounds.

    It is written out because it runs inside the control tick, where SciPy's bounded solver is too slow, and
    needs only the robot's kinematic chain, where other solvers need a MuJoCo model or a URDF.
    """

    hand: HandFrame
    lower_rad: Floats
    upper_rad: Floats
    turn_weights_m: Floats
    """The position error that weighs as much as a radian of error about each of the hand's axes."""
    posture_weight_m: float
    """The position error that weighs as much as a radian between a joint and the preferred posture."""

    def solve(self, goal: Pose, from_rad: Floats, posture_rad: Floats, max_iterations: int) -> Floats:
        """Return the joint angles that come nearest to `goal`, and otherwise to `posture_rad`."""
        low, high = self.lower_rad, self.upper_rad
        angles, damping = np.clip(from_rad, low, high), 1e-3
        error, jacobian = self._linearised(goal, angles, posture_rad)
        for _ in range(max_iterations):
            pull = jacobian.T @ error
            free = jacobian * ~(((angles <= low) & (pull < 0)) | ((angles >= high) & (pull > 0)))
            step = np.linalg.solve(free.T @ free + damping * np.eye(len(angles)), free.T @ error)
            tried = np.clip(angles + step, low, high)
            new_error, new_jacobian = self._linearised(goal, tried, posture_rad)
            if new_error @ new_error < error @ error:
                angles, error, jacobian, damping = tried, new_error, new_jacobian, damping / 3
            else:
                damping = damping * 6 + 1e-4
            if np.abs(step).max() < _CONVERGED_STEP_RAD:
                break
        return angles

    def _linearised(self, goal: Pose, angles: Floats, posture_rad: Floats) -> tuple[Floats, Floats]:
        """Return the weighted errors of position, orientation and posture, and their Jacobian."""
        chain = self.hand.chain
        origins, turns = chain.frames(angles)
        pose = self.hand.pose_in(origins, turns)
        axes = (turns @ np.array(chain.axes)[..., None])[..., 0].T
        swept = chain.jacobian(origins, turns, pose.position_m - self.hand.origin_m)
        weighted = self.turn_weights_m[:, None] * goal.rotation.T
        error = [
            goal.position_m - pose.position_m,
            weighted @ rotation_vector(goal.rotation @ pose.rotation.T),
            self.posture_weight_m * (posture_rad - angles),
        ]
        jacobian = [swept, weighted @ axes, self.posture_weight_m * np.eye(len(angles))]
        return np.concatenate(error), np.concatenate(jacobian)
