"""The command `goodtake view`, which shows any dataset in a browser."""

from pathlib import Path

import click

from goodtake.cli.console import DATASET_LOCATION, printable, topics_option


@click.command()
@click.argument("path", type=DATASET_LOCATION)
@click.option(
    "--marks",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE",
    help="Where to keep your marks. Default: PATH.marks.json, beside the dataset.",
)
@click.option(
    "--config", type=click.Path(path_type=Path), help="A TOML file with a [checks] or a [joints] table."
)
@click.option(
    "--fps", type=click.FloatRange(0, min_open=True), help="The frame rate, for a format that stores none."
)
@click.option("--swap-red-blue", is_flag=True, help="For an HDF5 source whose colours come out swapped.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: 8765, or the next free one.")
@topics_option
def command(
    path: str,
    topics: Path | None,
    marks: Path | None,
    config: Path | None,
    fps: float | None,
    swap_red_blue: bool,
    port: int,
) -> None:
    """Watch any dataset in a browser, with the findings of `goodtake check`. It needs no workspace.

    You can leave episodes out, trim them and correct their labels there, and `goodtake convert` then applies
    those marks. The dataset itself is only read. PATH may be a Hub id (ORG/NAME).
    """
    from goodtake.datasets.formats.registry import open_dataset
    from goodtake.web.dataset_app import serve_dataset

    def announce(url: str) -> None:
        click.echo(printable(f"Open {url}\nThe checks run meanwhile. Ctrl-C stops."))

    dataset = open_dataset(path, fps=fps, swap_red_blue=swap_red_blue, topics=topics)
    serve_dataset(dataset, marks, config, port=port, announce=announce)
