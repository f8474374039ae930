"""The entry point of the `goodtake` command: it dispatches to subcommands, and turns errors into messages.

A subcommand's module is imported only when it runs, so that help starts at once.
"""

import atexit
import gc
import os
import sys
from importlib import import_module
from pathlib import Path

import click

from goodtake.base.errors import GoodtakeError
from goodtake.cli.console import has_terminal, printable, workspace_option

# who uses them: {name: (module in this package, whose `command` it is; help)}
_COMMANDS_BY_USER = {
    "To try goodtake": {
        "demo": ("demo", "Record, judge, review and deliver on the simulated rig."),
    },
    "For anyone with a dataset": {
        "check": ("check", "Check any dataset for faults and poor demonstrations."),
        "view": ("view", "Watch any dataset in a browser, and mark what to drop or trim."),
        "convert": ("convert", "Write a dataset in another format."),
    },
    "For operators at a rig": {
        "rig": ("rig", "Discover, calibrate and check a rig."),
        "record": ("record", "Record takes of a campaign."),
        "sync": ("sync", "Upload this rig's episodes to the shared store."),
    },
    "For QA leads": {
        "init": ("init", "Create a workspace."),
        "operator": ("operator", "Add and promote operators, and show their scorecards."),
        "campaign": ("campaign", "Plan a campaign and follow its progress."),
        "import": ("importing", "Bring a dataset's episodes into a campaign."),
        "qa": ("qa", "Run the automatic gates on a campaign; train the classifier."),
        "review": ("review", "Spot-check episodes by eye, as a lead (gate 3)."),
        "web": ("web", "Open the workspace in a browser, for all its leads."),
        "episodes": ("episodes", "Find episodes, show their history, and correct their labels."),
        "report": ("report", "Total a period's takes, rejects, hours and cost."),
        "export": ("export", "Deliver a campaign's accepted episodes."),
        "delivery": ("delivery", "List or void deliveries, take returns, and write notices."),
        "push": ("push", "Upload a delivery to the Hugging Face Hub."),
        "eval": ("evaluation", "Try a trained policy, and plan what to record next."),
    },
    "For customers": {
        "verify": ("verify", "Check that a delivery is complete and unchanged."),
    },
    "For whoever looks after the lab": {
        "backup": ("backup", "Copy the workspace, or bring an earlier copy up to date."),
        "restore": ("restore", "Make a workspace from a backup."),
        "doctor": ("doctor", "Check the catalogue against the files."),
        "move": ("move", "Move the catalogue to PostgreSQL."),
    },
}
_MODULES = {name: module for group in _COMMANDS_BY_USER.values() for name, (module, _) in group.items()}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = import_module(f"goodtake.cli.{_MODULES[cmd_name]}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for users, group in _COMMANDS_BY_USER.items():
            with formatter.section(users):
                formatter.write_dl([(name.ljust(width), text) for name, (_, text) in group.items()])


@click.group(
    cls=_LazyGroup, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="goodtake", message="%(package)s %(version)s")
@workspace_option
@click.pass_context
def cli(ctx: click.Context, workspace_path: Path) -> None:
    """Collect robot demonstrations that are worth training on.

    With no command, opens the terminal UI.
    """
    if ctx.invoked_subcommand is not None:
        if ctx.get_parameter_source("workspace_path") is click.ParameterSource.COMMANDLINE:
            raise click.UsageError("--workspace goes after the command.")
    elif has_terminal():
        from goodtake.tui.launch import open_station_ui

        open_station_ui(workspace_path)
    else:
        click.echo(ctx.get_help())


def main(arguments: list[str] | None = None) -> None:
    """Run the command line. It exits with 0 when done, 1 when the data has faults, and 2 when it could not be
    done.
    """
    atexit.register(gc.freeze)  # Or leaving takes half a second, to collect what is about to vanish.
    try:
        sys.exit(cli.main(arguments, prog_name="goodtake", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Stopped.", err=True)
    except GoodtakeError as error:
        click.echo(printable(f"Error: {error}"), err=True)
    except OSError as error:
        click.echo(f"Error: {error.filename or 'the system refused'}: {error.strerror or error}.", err=True)
    except Exception as error:
        if os.environ.get("GOODTAKE_TRACEBACK"):
            raise
        click.echo(
            f"Error: goodtake did not expect this ({type(error).__name__}: {error}). Nothing sealed is lost. "
            "Please report it; GOODTAKE_TRACEBACK=1 shows where it happened.",
            err=True,
        )
    sys.exit(2)
