"""Runs a LeRobot checkpoint as a policy, with the pre- and postprocessors that were saved beside it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from goodtake.base.errors import RefusedError, import_extra
from goodtake.evaluate.checkpoint_inputs import CheckpointInputs

_PREDICT_FROM_ONE_OBSERVATION = ("act", "groot", "pi0", "pi05", "pi0_fast")
"""The models whose chunk can be asked for directly, and is relative to one known joint state."""


class CheckpointPolicy:
    """A LeRobot checkpoint as a policy.

    One with absolute actions is asked at every step, since it may keep a history of observations. One with
    relative actions gives a whole chunk at a time: LeRobot's postprocessor adds the state that it saw last,
    so step by step each offset would be added to a state that the offsets before it had already moved.
    """

    def __init__(self, folder: Path) -> None:
        factory = import_extra("lerobot.policies.factory", "train")
        from lerobot.configs.policies import PreTrainedConfig

        config = PreTrainedConfig.from_pretrained(folder)
        if hasattr(config, "pretrained_backbone_weights"):
            config.pretrained_backbone_weights = None  # The checkpoint has them, so nothing is downloaded.
        self._config = config
        on_device = {"device_processor": {"device": str(config.device)}}
        self._preprocessor, self._postprocessor = factory.make_pre_post_processors(
            config, pretrained_path=str(folder), preprocessor_overrides=on_device
        )
        try:
            self._is_relative = has_relative_actions(config, self._preprocessor, self._postprocessor)
        except RefusedError as error:
            raise RefusedError(f"The checkpoint {folder} cannot be run. {error}") from error
        self.inputs = CheckpointInputs(config, self._preprocessor)
        self._model = factory.get_policy_class(config.type).from_pretrained(folder, config=config).eval()

    def reset(self) -> None:
        """Forget the last trial's observations and queued actions."""
        for part in (self._model, self._preprocessor, self._postprocessor):
            part.reset()

    def __call__(self, observation: Mapping[str, Any]) -> ArrayLike:
        import torch
        from lerobot.policies.utils import prepare_observation_for_inference

        inputs = self.inputs.taken_from(observation)
        device = torch.device(self._config.device)
        with torch.inference_mode():
            batch = self._preprocessor(prepare_observation_for_inference(inputs, device, observation["task"]))
            if self._is_relative:
                actions = self._absolute_chunk(batch)
            else:
                actions = self._postprocessor(self._model.select_action(batch))
            result: ArrayLike = actions[0].float().cpu().numpy()
        return result

    def _absolute_chunk(self, batch: Mapping[str, Any]) -> Any:
        """Predicts a chunk, converts it against the batch's state, and keeps what is to be executed."""
        chunk = self._postprocessor(self._model.predict_action_chunk(batch))
        if getattr(self._config, "temporal_ensemble_coeff", None) is not None:
            # Offsets from different states cannot be averaged, but the positions that they stand for can.
            return self._model.temporal_ensembler.update(chunk)
        # GR00T executes fewer steps than `n_action_steps` where its base model asks for that.
        return chunk[:, : getattr(self._model, "_action_queue_steps", self._config.n_action_steps)]


def has_relative_actions(config: Any, preprocessor: Any, postprocessor: Any) -> bool:
    """True if a checkpoint predicts offsets from the joint state. Refuses one that cannot be converted."""
    from lerobot.processor import AbsoluteActionsProcessorStep, RelativeActionsProcessorStep

    subtracts, adds = (
        sum(isinstance(step, kind) and step.enabled for step in processor.steps)
        for processor, kind in (
            (preprocessor, RelativeActionsProcessorStep),
            (postprocessor, AbsoluteActionsProcessorStep),
        )
    )
    groot_adds = sum(bool(getattr(step, "use_relative_action", False)) for step in postprocessor.steps)
    if not (subtracts or adds or groot_adds or getattr(config, "use_relative_actions", False)):
        return False
    if subtracts != adds or adds + groot_adds != 1:
        raise RefusedError(
            "Its configuration and its saved processors disagree on whether its actions are relative, so "
            "offsets could be taken for joint positions. Use the policy_preprocessor.json and "
            "policy_postprocessor.json that its training saved."
        )
    if config.type not in _PREDICT_FROM_ONE_OBSERVATION or config.n_obs_steps != 1:
        raise RefusedError(
            f"It is a '{config.type}' model with relative actions and n_obs_steps={config.n_obs_steps}, so "
            "it is not known which joint state its offsets start from. Relative actions are run for "
            f"{', '.join(_PREDICT_FROM_ONE_OBSERVATION)} with n_obs_steps=1. Train it with absolute actions, "
            "or wrap it in a FILE.py:NAME policy that returns joint positions."
        )
    return True
