"""The command `goodtake push`, which uploads a delivery to the Hugging Face Hub."""

from pathlib import Path

import click

from goodtake.cli.console import json_option, progress_on_stderr, report


@click.command()
@click.argument("path", metavar="DELIVERY", type=click.Path(path_type=Path))
@click.argument("repo_id", metavar="OWNER/NAME")
@click.option("--public", is_flag=True, help="Let anyone download it. Without this it is private.")
@json_option
def command(path: Path, repo_id: str, public: bool, as_json: bool) -> None:
    """Verify a delivery and upload it to a new dataset repository on the Hugging Face Hub."""
    from goodtake.delivery.hub import push

    with progress_on_stderr() as progress:
        url = push(path, repo_id, public=public, progress=progress)
    report(as_json, {"url": url, "public": public}, f"Uploaded, {'public' if public else 'private'}: {url}")
