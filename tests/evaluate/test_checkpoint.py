"""Real LeRobot checkpoints, loaded from disk with their saved processors."""

import numpy as np
import pytest
import torch

from goodtake.base.errors import GoodtakeError
from goodtake.evaluate.policies import load_policy
from tests.support.checkpoints import (
    HEAD,
    STATE,
    features,
    processors,
    save_checkpoint,
    statistics,
    tiny_config,
)

NAMES = ["shoulder.pos", "elbow.pos", "gripper.pos"]
IS_RELATIVE = np.array([1, 1, 0])
MEAN, STD = 0.05, 0.02
WRIST, FIRST, SECOND = (f"observation.images.{name}" for name in ("wrist", "camera1", "camera2"))
PICTURE = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)


def observation(state=(0.3, -0.2, 0.8), **pictures):
    images = {f"observation.images.{name}": each for name, each in (pictures or {"head": PICTURE}).items()}
    return {STATE: np.array(state, np.float32), **images, "task": "Reach."}


def run_on_perfect_arms(policy, steps):
    """The state before each step, and the action of each. The arms reach every action at once."""
    states, planned = [observation()[STATE]], []
    for _ in range(steps):
        planned = planned or list(np.atleast_2d(policy(observation(states[-1]))))
        states.append(planned.pop(0))
    return np.array(states[:-1]), np.array(states[1:])


def chunk_by_hand(model, state, camera=HEAD):
    """From the bare network, with none of lerobot's processors."""
    picture = torch.tensor(PICTURE).permute(2, 0, 1)[None] / 255
    batch = {STATE: torch.tensor(state, dtype=torch.float32)[None], camera: picture}
    return model.predict_action_chunk(batch)[0].numpy() * STD + MEAN


def test_report_a_relative_chunk_is_converted_once_against_the_state_it_was_predicted_from(tmp_path):
    config = tiny_config("act", 3, chunk_size=12, n_action_steps=8)
    model = save_checkpoint(tmp_path, config, statistics(3, [HEAD], MEAN, STD), relative_to=NAMES)
    _, actions = run_on_perfect_arms(load_policy(str(tmp_path)), 24)
    expected = [observation()[STATE]]
    for _ in range(3):
        expected += list(chunk_by_hand(model, expected[-1])[:8] + expected[-1] * IS_RELATIVE)
    np.testing.assert_allclose(actions, expected[1:], atol=1e-5)


def test_report_temporal_ensembling_averages_positions_and_not_offsets(tmp_path):
    config = tiny_config("act", 3, chunk_size=4, n_action_steps=1, temporal_ensemble_coeff=0.1)
    model = save_checkpoint(tmp_path, config, statistics(3, [HEAD], MEAN, STD), relative_to=NAMES)
    policy = load_policy(str(tmp_path))
    policy(observation((2, 2, 2)))
    policy.reset()
    states, actions = run_on_perfect_arms(policy, 7)
    chunks = [chunk_by_hand(model, state) + state * IS_RELATIVE for state in states]
    for step, action in enumerate(actions):
        votes = [chunks[made][step - made] for made in range(max(step - 3, 0), step + 1)]
        weights = np.exp(-0.1 * np.arange(len(votes)))
        np.testing.assert_allclose(action, np.average(votes, axis=0, weights=weights), atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "converts_back", "words"),
    [("diffusion", True, "which joint state its offsets start from"), ("act", False, "disagree")],
)
def test_report_relative_actions_that_cannot_be_converted_are_refused(tmp_path, kind, converts_back, words):
    config, stats = tiny_config(kind, 3), statistics(3, [HEAD])
    save_checkpoint(tmp_path, config, stats, relative_to=NAMES, converts_back=converts_back)
    with pytest.raises(GoodtakeError, match=words):
        load_policy(str(tmp_path))


def test_relative_actions_are_known_by_the_processors_of_pi0_and_of_groot():
    from lerobot.policies.groot.configuration_groot import GrootConfig
    from lerobot.policies.groot.processor_groot import GrootN17ActionDecodeStep
    from lerobot.policies.pi0.configuration_pi0 import PI0Config

    from goodtake.evaluate.checkpoint import has_relative_actions

    pi0, stats = PI0Config(**features(3, [HEAD]), use_relative_actions=True), statistics(3, [HEAD])
    assert has_relative_actions(pi0, *processors(pi0, stats, relative_to=NAMES))
    with pytest.raises(GoodtakeError, match="disagree"):
        has_relative_actions(pi0, *processors(pi0, stats))
    groot = GrootConfig(**features(3, [HEAD]))
    for is_relative in (False, True):
        before, after = processors(groot, stats)
        after.steps = [GrootN17ActionDecodeStep(use_relative_action=is_relative)]
        assert has_relative_actions(groot, before, after) == is_relative


def test_report_a_renamed_checkpoint_is_shown_the_camera_that_it_was_trained_with(tmp_path):
    config = tiny_config("act", 3, [FIRST], chunk_size=4, n_action_steps=4)
    model = save_checkpoint(tmp_path, config, statistics(3, [HEAD], MEAN, STD), rename_map={HEAD: FIRST})
    policy = load_policy(str(tmp_path))
    seen = observation(head=PICTURE, camera1=255 - PICTURE)
    np.testing.assert_allclose(policy(seen), chunk_by_hand(model, seen[STATE], FIRST)[0], atol=1e-6)
    with pytest.raises(GoodtakeError, match=f"needs {HEAD}, and this rig gives: {STATE}, {FIRST}"):
        policy(observation(camera1=PICTURE))
    with pytest.raises(GoodtakeError, match=rf"{HEAD} of shape \(48, 64, 3\), not \(24, 64, 3\)"):
        policy(observation(head=PICTURE[::2]))


def test_report_a_model_that_resizes_takes_another_size_and_is_asked_at_every_step(tmp_path):
    config = tiny_config("diffusion", 3, resize_shape=(48, 64))
    save_checkpoint(tmp_path, config, statistics(3, [HEAD]))
    assert load_policy(str(tmp_path))(observation(head=PICTURE.repeat(2, axis=0))).shape == (3,)


def fine_tuned(kind, trained_with, rename_map, state_length=32, **settings):
    """The inputs of a base model with two cameras, tuned on three joints. Its weights would not fit here."""
    from lerobot.policies.factory import make_policy_config

    from goodtake.evaluate.checkpoint_inputs import CheckpointInputs

    config = make_policy_config(kind, **features(3, [FIRST, SECOND], (224, 224), state_length), **settings)
    return CheckpointInputs(config, processors(config, statistics(3, trained_with), rename_map)[0])


@pytest.mark.parametrize(("kind", "state_length"), [("pi0", 32), ("pi05", 32), ("smolvla", 6)])
def test_a_model_that_pads_does_without_only_what_it_was_trained_without(kind, state_length):
    inputs = fine_tuned(kind, [HEAD], {HEAD: FIRST}, state_length)
    assert list(inputs.taken_from(observation(head=PICTURE, wrist=PICTURE))) == [STATE, HEAD]
    with pytest.raises(GoodtakeError, match=rf"{STATE} of shape \(3,\), not \(4,\)"):
        inputs.taken_from(observation((0, 0, 0, 0)))
    with pytest.raises(GoodtakeError, match=f"needs {WRIST},"):
        fine_tuned(kind, [HEAD, WRIST], {HEAD: FIRST, WRIST: SECOND}).taken_from(observation())
    with pytest.raises(GoodtakeError, match=f"needs {SECOND},"):
        fine_tuned(kind, [HEAD, SECOND], {HEAD: FIRST}).taken_from(observation())


def test_a_model_that_neither_pads_nor_resizes_needs_every_camera_at_its_size():
    square = np.zeros((224, 224, 3), np.uint8)
    with pytest.raises(GoodtakeError, match=f"needs {SECOND},"):
        fine_tuned("act", [HEAD], {HEAD: FIRST}, 3).taken_from(observation(head=square))
    with pytest.raises(GoodtakeError, match=f"{HEAD} of shape"):
        fine_tuned("smolvla", [HEAD], {HEAD: FIRST}, resize_imgs_with_padding=None).taken_from(observation())
