"""Records a simulated campaign, delivers it, trains lerobot's ACT on its pictures, and tries the checkpoint.

Run it again after a stop, and it goes on from the last take, checkpoint or trial.
"""

import argparse
import json
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.pixels.compute import ComputeLog
from benchmarks.pixels.recording import CAMPAIGN, record_campaign
from benchmarks.pixels.training import Schedule, checkpoints, losses, train
from benchmarks.pixels.trials import replay_policy, try_policy
from goodtake.base.errors import GoodtakeError
from goodtake.base.progress import Progress
from goodtake.catalog.workspace import Workspace, is_workspace
from goodtake.cli.console import progress_on_stderr
from goodtake.delivery.delivering import deliver
from goodtake.delivery.order import DeliveryOrder
from goodtake.evaluate.results import TrialResults

CAMERAS, PICTURE_SIZE = ("head",), (96, 72)


@dataclass(frozen=True)
class Experiment:
    demonstrations: int
    schedule: Schedule
    trials: int


FULL = Experiment(174, Schedule(10_000, save_every=1_000, log_every=100, batch=24, is_pretrained=True), 50)
MINIATURE = Experiment(1, Schedule(2, save_every=1, log_every=1, batch=2, is_pretrained=False), 1)


def run(work: Path, experiment: Experiment, earlier_steps: list[int], progress: Progress) -> None:
    work.mkdir(parents=True, exist_ok=True)
    root, delivery, log = work / "workspace", work / "delivery", work / "training.log"
    compute = ComputeLog(work / "compute.json")
    with Workspace(root) if is_workspace(root) else Workspace.create(root) as workspace:
        if not delivery.exists():
            with compute.stage("recording and gates"):
                record_campaign(workspace, experiment.demonstrations, progress)
            with compute.stage("delivery"):
                order = DeliveryOrder(
                    campaigns=(CAMPAIGN,), cameras=CAMERAS, resize=PICTURE_SIZE, trim_idle=True
                )
                deliver(workspace, order, delivery, progress)
        with compute.stage("training"):
            train(delivery, experiment.schedule, log, progress)
        saved, results = checkpoints(delivery), {}
        with compute.stage("trials"):
            for step in (experiment.schedule.steps, *earlier_steps):
                name = f"ACT, step {step}"
                results[name] = try_policy(
                    workspace, name, str(saved[step]), experiment.trials, CAMERAS, progress
                )
            name, policy = "One demonstration, replayed", replay_policy(delivery, work)
            results[name] = try_policy(workspace, name, policy, experiment.trials, (), progress)
    report(work, results, losses(log), compute.cpu_s)


def report(
    work: Path, results: dict[str, TrialResults], loss: dict[int, float], cpu_s: dict[str, float]
) -> None:
    scores = {name: each.as_json() for name, each in results.items()}
    (work / "results.json").write_text(json.dumps({"trials": scores, "loss": loss, "cpu_s": cpu_s}, indent=1))
    print("| Policy | Success in held-out cells | Failures |\n|-|-|-|")
    for name, each in results.items():
        print(
            f"| {name} | {each.overall} | {', '.join(f'{n} {kind}' for kind, n in each.failures.items())} |"
        )
    print("\nTraining loss by step:", ", ".join(f"{step}: {value:.3f}" for step, value in loss.items()))
    print("CPU-minutes:", ", ".join(f"{stage} {spent_s / 60:.1f}" for stage, spent_s in cpu_s.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="where everything is kept (default: under build/)")
    parser.add_argument("--miniature", action="store_true", help="one take, two steps and one trial")
    parser.add_argument(
        "--curve", nargs="+", type=int, default=[], metavar="STEP", help="also try these checkpoints"
    )
    options = parser.parse_args()
    experiment = MINIATURE if options.miniature else FULL
    every, last = experiment.schedule.save_every, experiment.schedule.steps
    if not set(options.curve) <= set(range(every, last + 1, every)):
        parser.error(f"--curve takes multiples of {every}, up to {last}.")
    work = options.work or Path("build/pixels-miniature" if options.miniature else "build/pixels")
    try:
        with progress_on_stderr() as progress:
            run(work.resolve(), experiment, options.curve, progress)
    except GoodtakeError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Stopped. The same command goes on from here.")


if __name__ == "__main__":
    main()
