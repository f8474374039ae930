"""Addresses, and what is and is not accepted from a server."""

import pickle

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.evaluate.policy_server.address import parse_address
from goodtake.evaluate.policy_server.errors import PolicyServerError
from goodtake.evaluate.policy_server.messages import (
    decode_actions_rad,
    encode_observation,
    require_same_joints,
)
from goodtake.robots.openarm import OPENARM_V2
from testbed.policy_server import packed, unpacked

PICTURE = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
OBSERVATION = {
    "observation.state": np.arange(16, dtype=np.float32),
    "observation.images.head": PICTURE,
    "observation.images.left_wrist": PICTURE + 1,
    "observation.environment_state": np.zeros(21),
    "task": "Wave.",
}


def request_to(address):
    return unpacked(encode_observation(OBSERVATION, parse_address(address)))


def array(dtype="<f8", shape=(2, 16), data=bytes(256)):
    return {b"__ndarray__": True, b"dtype": dtype, b"shape": shape, b"data": data}


def test_a_request_has_the_keys_that_a_deliverys_script_reads():
    images = {"head": PICTURE, "left_wrist": PICTURE + 1}
    np.testing.assert_equal(
        request_to("ws://gpu:8000"), {"state": np.arange(16), "images": images, "prompt": "Wave."}
    )


def test_options_give_alohas_keys_and_layout():
    sent = request_to("ws://gpu:8000#images.cam_high=head,layout=chw")["images"]
    np.testing.assert_equal(sent, {"cam_high": PICTURE.transpose(2, 0, 1)})
    with pytest.raises(PolicyServerError, match="'top', and the rig has: head, left_wrist"):
        request_to("ws://gpu:8000#images.cam_high=top")


@pytest.mark.parametrize(
    ("address", "said"),
    [
        ("http://gpu:8000", "ws:// or wss://"),
        ("ws://:8000", "then a host"),
        ("ws://gpu", "needs its port"),
        ("ws://gpu:80000", "port is not valid"),
        ("ws://me:secret@gpu:8000", "GOODTAKE_POLICY_API_KEY"),
        ("wss://gpu/?key=secret", "GOODTAKE_POLICY_API_KEY"),
        ("ws://gpu:8000#key=secret", "option 'key' is unknown"),
        ("ws://gpu:8000#simulated_latency_ms=-1", "value is wrong"),
    ],
)
def test_a_wrong_address_is_refused_without_being_repeated(address, said):
    with pytest.raises(GoodtakeError, match=said) as raised:
        parse_address(address)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<i8"])
def test_an_openarms_actions_are_degrees(dtype):
    reply = packed({"actions": np.full((3, 16), 90, dtype), "server_timing": {"infer_ms": 1.0}})
    np.testing.assert_allclose(decode_actions_rad(reply, OPENARM_V2), np.full((3, 16), np.pi / 2))


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (pickle.dumps({"actions": 1}), "not one of openpi's messages"),
        (b"\x91" * 5000, "not one of openpi's messages"),
        ([1, 2], "not one of openpi's messages"),
        ({"action": array()}, "no array named 'actions'"),
        ({"actions": array("|O")}, "not numbers"),
        ({"actions": array("<c8")}, "not numbers"),
        ({"actions": array(shape=(2**40, 16))}, "size that it states"),
        ({"actions": array(shape="big")}, "size that it states"),
        ({"actions": array(data="text")}, "size that it states"),
        ({"actions": np.zeros((50, 14))}, r"16 joints. Their shape is \(50, 14\)"),
        ({"actions": np.zeros(16)}, "not a chunk"),
        ({"actions": np.zeros((0, 16))}, "not a chunk"),
        ({"actions": np.full((2, 16), np.nan)}, "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reply_that_cannot_be_followed_is_refused(reply, said):
    with pytest.raises(PolicyServerError, match=said):
        decode_actions_rad(reply if isinstance(reply, bytes) else packed(reply), OPENARM_V2)


def test_metadata_that_names_the_joints_in_another_order_is_refused():
    names = list(OPENARM_V2.lerobot_names)
    require_same_joints(packed({"goodtake": {"observation.state": names, "action": names}}), OPENARM_V2)
    with pytest.raises(PolicyServerError, match="joints as its 'action'"):
        require_same_joints(packed({"goodtake": {"action": names[8:] + names[:8]}}), OPENARM_V2)
