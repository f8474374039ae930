"""The `--leader` option of the commands that let a person drive a rig."""

import click

from goodtake.episodes.leader_names import JOG_LEADERS

leader_option = click.option(
    "--leader",
    type=click.Choice(JOG_LEADERS, case_sensitive=False),
    help="Drive the arms with this, in place of the rig's own leaders or the scripted operator.",
)
