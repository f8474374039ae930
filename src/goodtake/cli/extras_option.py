"""The option `--with`, which `convert` and `export` share."""

import click

from goodtake.base.errors import RefusedError
from goodtake.datasets.extras.table import EXTRAS, checked_extras


def _extras(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return checked_extras(given)
    except RefusedError as error:
        raise click.BadParameter(str(error)) from error


extras_option = click.option(
    "--with",
    "extras",
    multiple=True,
    callback=_extras,
    metavar="A,B",
    help=f"Also write these, for training: {', '.join(EXTRAS)}. Labels that are lacking are model-labelled.",
)
