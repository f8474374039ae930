"""The entry point of the `goodtake` command: it dispatches to subcommands, and turns errors into messages.

A subcommand's module is imported only when it runs, so that help starts at once.
"""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Iterator, Mapping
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
        "convert": ("convert", "Convert, merge, reshape or repair datasets."),
    },
    "For operators at a rig": {
        "record": ("record", "Record takes of a campaign."),
        "rig": ("rig", "Set up, check, monitor and move a rig; list its incidents."),
        "sync": ("sync", "Upload this rig's episodes to the shared store."),
    },
    "For leads who plan and follow the work": {
        "init": ("init", "Create a workspace."),
        "operator": ("operator", "Add and promote operators, and show their scorecards."),
        "campaign": ("campaign", "Plan a campaign and follow its progress."),
        "import": ("importing", "Bring a dataset's episodes into a campaign."),
        "report": ("report", "Total a period's takes, rejects, hours and cost."),
        "web": ("web", "Follow campaigns, review and find episodes in a browser."),
    },
    "For leads who judge episodes": {
        "qa": ("qa", "Run the automatic gates on a campaign; train the classifier."),
        "review": ("review", "Spot-check episodes by eye (gate 3)."),
        "episodes": ("episodes", "Find episodes, show their history, and correct their labels."),
    },
    "For leads who deliver data and test policies": {
        "export": ("export", "Deliver a campaign's accepted episodes."),
        "delivery": ("delivery", "List or void deliveries, take returns, and write notices."),
        "push": ("push", "Upload a delivery to the Hugging Face Hub."),
        "eval": ("evaluation", "Try a trained policy, and plan what to record next."),
    },
    "For customers, who can also use check, view and convert": {
        "verify": ("verify", "Check that a delivery is whole, and fits your training stack."),
    },
    "For whoever looks after the lab": {
        "backup": ("backup", "Copy the workspace, or bring an earlier copy up to date."),
        "restore": ("restore", "Make a workspace from a backup."),
        "doctor": ("doctor", "Find damaged episodes, and repair what a crash left."),
        "move": ("move", "Move the catalogue to PostgreSQL."),
    },
}
_MODULES = {name: module for group in _COMMANDS_BY_USER.values() for name, (module, _) in group.items()}


class _LazyCommands(Mapping[str, click.Command]):
    """The commands by name. Looking one up imports its module, and listing the names imports none."""

    def __getitem__(self, name: str) -> click.Command:
        command: click.Command = import_module(f"goodtake.cli.{_MODULES[name]}").command
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


class _GroupedByUser(click.Group):
    """A command group whose help has a section for each kind of user."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for users, group in _COMMANDS_BY_USER.items():
            with formatter.section(users):
                formatter.write_dl([(name.ljust(width), text) for name, (_, text) in group.items()])


@click.group(
    cls=_GroupedByUser,
    commands=_LazyCommands(),
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="goodtake", message="%(package)s %(version)s")
@workspace_option
@click.pass_context
def cli(ctx: click.Context, workspace_path: Path) -> None:
    """Collect robot demonstrations that are worth training on.

    With no command, opens the terminal UI, which also sets up a new lab.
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
    log = logging.getLogger("goodtake")
    log.propagate = False  # Importing lerobot adds a root handler, which would echo the log to the terminal.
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
    finally:
        log.propagate = True
    sys.exit(2)
