"""Bags written by rosbags, whose every value and picture says when it was taken."""

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from testbed.episodes import numbered_image

START_NS = 1_750_000_000 * 10**9
JOINTS = ("shoulder", "elbow", "wrist", "gripper")
CONTAINERS = ("ros1", "sqlite3", "mcap")
_STORES = {True: get_typestore(Stores.ROS1_NOETIC), False: get_typestore(Stores.ROS2_HUMBLE)}


def pose_at(time_s, joints=JOINTS):
    """Each joint has a range of its own, and moves at 0.1 rad/s, so that its position is a clock."""
    return np.array([JOINTS.index(name) + 0.1 * time_s for name in joints])


def jittered(rate_hz, length_s, seed, jitter=0.15):
    steps = np.arange(round(rate_hz * length_s))
    rng = np.random.default_rng(seed)
    return (steps + 0.5 + rng.uniform(-jitter, jitter, len(steps))) / rate_hz


class BagBuilder:
    """Collects messages, and writes them in the order of their log times."""

    def __init__(self, container="mcap"):
        self.container, self.is_ros1, self.entries = container, container == "ros1", []
        self.store = _STORES[self.is_ros1]

    def define(self, kind, text):
        standard, self.store = self.store, get_typestore(Stores.EMPTY)
        self.store.register(standard.fielddefs | get_types_from_msg(text, kind))

    def make(self, kind, **fields):
        return self.store.types[kind.replace("/", "/msg/")](**fields)

    def time(self, kind, time_ns):
        return self.make(f"builtin_interfaces/{kind}", sec=time_ns // 10**9, nanosec=time_ns % 10**9)

    def add(self, topic, kind, time_s, *, late_s=0.002, clock_ns=START_NS, **fields):
        """`clock_ns` is the header's time at 0 s, or None for a stamp of zero."""
        if "header" in self.store.types[kind.replace("/", "/msg/")].__dataclass_fields__:
            stamp = self.time("Time", 0 if clock_ns is None else clock_ns + round(time_s * 1e9))
            fields["header"] = self.make(
                "std_msgs/Header", stamp=stamp, frame_id="", **{"seq": 0} if self.is_ros1 else {}
            )
        self.entries.append((START_NS + round((time_s + late_s) * 1e9), topic, self.make(kind, **fields)))

    def joints(self, topic, times_s, names=JOINTS, lead_s=0.0, prefix="", **timing):
        for time_s in times_s:
            values = {"position": pose_at(time_s + lead_s, names), "velocity": np.full(len(names), 0.1)}
            values |= {"effort": -values["position"], "name": [prefix + name for name in names]}
            self.add(topic, "sensor_msgs/JointState", time_s, **values, **timing)
        return self

    def array(self, topic, times_s, names=JOINTS, **timing):
        layout = self.make("std_msgs/MultiArrayLayout", dim=[], data_offset=0)
        for time_s in times_s:
            self.add(
                topic,
                "std_msgs/Float64MultiArray",
                time_s,
                layout=layout,
                data=pose_at(time_s, names),
                **timing,
            )
        return self

    def image(self, topic, time_s, pixels, encoding, **timing):
        height, width = pixels.shape[:2]
        layout = {"height": height, "width": width, "step": pixels[0].nbytes, "encoding": encoding}
        data = np.frombuffer(pixels.tobytes(), np.uint8)
        self.add(
            topic,
            "sensor_msgs/Image",
            time_s,
            is_bigendian=pixels.dtype.byteorder == ">",
            data=data,
            **layout,
            **timing,
        )

    def camera(self, topic, times_s, late_s=(0.0, 0.002), size=(64, 48), **timing):
        """Each picture shows its time in milliseconds, and is logged after a delay from that range."""
        for time_s, delay_s in zip(
            times_s, np.random.default_rng(1).uniform(*late_s, len(times_s)), strict=True
        ):
            bgr = numbered_image(round(time_s * 1000), *size)[..., ::-1]
            if topic.endswith("compressed"):
                jpeg = {"format": "rgb8; jpeg compressed bgr8", "data": cv2.imencode(".jpg", bgr)[1].ravel()}
                self.add(topic, "sensor_msgs/CompressedImage", time_s, late_s=delay_s, **jpeg, **timing)
            else:
                self.image(topic, time_s, bgr, "bgr8", late_s=delay_s, **timing)
        return self

    def write(self, path, compression=None):
        """Returns the bag's path, which for ROS 1 has gained `.bag`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.is_ros1:
            writer = rosbag1.Writer(path := path.with_suffix(".bag"))
            if compression:
                writer.set_compression(writer.CompressionFormat[compression])
        else:
            writer = rosbag2.Writer(
                path, version=9, storage_plugin=rosbag2.StoragePlugin[self.container.upper()]
            )
            if compression:
                writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        serialise, connections = self.store.serialize_ros1 if self.is_ros1 else self.store.serialize_cdr, {}
        with writer:
            for log_ns, topic, message in sorted(self.entries, key=lambda entry: entry[0]):
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=self.store
                    )
                writer.write(connections[topic], log_ns, serialise(message, message.__msgtype__))
        return path


def teleoperated(container="mcap", length_s=2.0, seed=0):
    """A follower at 100 Hz, a leader at 50 Hz with its joints in another order, and two late cameras.

    The wrist camera's delay varies by more than its period, so its pictures are logged out of order.
    """
    bag = BagBuilder(container)
    bag.joints("/follower/joint_states", jittered(100, length_s, seed))
    bag.joints("/leader/joint_states", jittered(50, length_s, seed + 1), JOINTS[::-1], 0.1, "leader_")
    bag.camera("/camera/head/image_raw", jittered(30, length_s, seed + 2), (0.08, 0.1))
    bag.camera("/wrist/color/image_raw/compressed", jittered(47, length_s, seed + 3), (0.02, 0.09))
    bag.add("/task", "std_msgs/String", 0.0, data="Put the cube in the bowl.")
    return bag
