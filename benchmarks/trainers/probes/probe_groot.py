"""Sends every chunk through GR00T's episode loader and its processing of state and actions."""

import dataclasses

import numpy as np
from gr00t.data.dataset.lerobot_episode_loader import LeRobotEpisodeLoader
from gr00t.data.dataset.sharded_single_step_dataset import extract_step_data
from gr00t.data.embodiment_tags import EmbodimentTag
from gr00t.data.state_action.state_action_processor import StateActionProcessor
from gr00t.data.stats import generate_rel_stats, generate_stats
from groot_config import CONFIG, OWN
from tally import DATASET, LAST_EPISODE, PICTURE_ROW, ProbeTally

TAG = EmbodimentTag.NEW_EMBODIMENT


def joined(groups):
    return np.concatenate(list(groups.values()), axis=-1)


def main():
    stored = (DATASET / "meta/stats.json").read_bytes()
    generate_stats(DATASET)
    generate_rel_stats(DATASET, TAG)
    assert (DATASET / "meta/stats.json").read_bytes() == stored, "GR00T rewrote a delivered file"
    loader, tally = LeRobotEpisodeLoader(DATASET, CONFIG), ProbeTally()
    statistics = {TAG.value: loader.get_dataset_statistics()}
    processor = StateActionProcessor({TAG.value: CONFIG}, statistics, use_relative_action=True)
    for index in range(len(loader)):
        episode = loader[index]
        for row in range(len(episode) - OWN["horizon"] + 1):
            step = extract_step_data(episode, row, CONFIG, TAG)
            actions = processor.apply_action(step.actions, TAG.value, step.states)
            returned = processor.unapply_action(actions, TAG.value, step.states)
            states = (
                {name: np.stack(episode[f"state.{name}"]) for name in OWN["state"]}
                if not row
                else step.states
            )
            state = processor.apply_state(states, TAG.value)
            tally.add(joined(state), joined(actions), joined(returned), joined(step.actions))
            if (index, row) == (LAST_EPISODE, PICTURE_ROW):
                tally.pictures = {camera: step.images[key][0] for key, camera in OWN["video"].items()}
    also = f"groups: {', '.join(OWN['action'])}"
    if "sub_tasks" in loader.episodes_metadata[0]:
        language = dataclasses.replace(CONFIG["language"], modality_keys=["sub_task"])
        texts = LeRobotEpisodeLoader(DATASET, CONFIG | {"language": language})[0]["language.sub_task"]
        also += f"; prompts: {texts.nunique()}"
    tally.finish(also)


if __name__ == "__main__":
    main()
