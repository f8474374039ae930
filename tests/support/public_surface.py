"""Lists goodtake's public surface, one fact a line, so that a later version can be shown to keep every fact.

When a version is released, add its surface to the fixture:

    python -m tests.support.public_surface tests/fixtures/released-surface.txt

It finds what it needs by searching the package, so that it still runs after a module has moved.
"""

import contextlib
import dataclasses
import inspect
import io
import json
import pkgutil
import shlex
import sys
import tarfile
from enum import Enum
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from pydantic import BaseModel

import goodtake
from goodtake.cli.main import cli

FIXTURES = Path(__file__).parents[1] / "fixtures"
_LAB = [
    "init",
    "operator add new-1 --tier junior",
    "operator import roster.csv",
    "operator rate new-1 20",
    "operator promote new-1 --by lead-1 --override because",
    "operator list",
    "operator scorecard junior-1",
    "campaign new bowl.toml --template sim-l1",
    "campaign create bowl.toml",
    "campaign list",
    "campaign status recorded",
    "campaign cells recorded",
    "campaign mat bowl mat.pdf",
    "campaign reopen bowl 1 --by lead-1 --reason because",
    "campaign retire bowl 1 --by lead-1 --reason because",
    "rig new bench --template dk1",
    "rig list",
    "rig check sim",
    "record --campaign recorded --operator junior-1 --rig sim --headless --episodes 1 --practice",
    "export recorded again",
    "import ../delivery --campaign theirs",
    "qa run imported",
    "qa models",
    "qa train imported",
    "qa use v2",
    "qa rollback",
    "review undo --reviewer lead-1",
    "review list imported",
    "review submit ID --reviewer lead-1 --reject --reason hesitant",
    "qa limits imported",
    "review lots imported --bound 1%",
    "review agreement imported",
    "review log imported",
    "review purge ID --reviewer lead-1 --reason because --yes",
    "eval list",
    "eval report first",
    "eval needed 0.5 0.8",
    "eval export first trials.csv",
    "eval import logged logged.csv --campaign recorded",
    "eval compare first logged",
    "eval next logged follow-up",
    "eval exclude logged 1 --reason because",
    "eval plan second --campaign bowl --policy policy.py:still --rig sim --trials 1",
    "backup ../copy",
    "restore ../copy --workspace ../restored",
    "doctor",
    "sync",
    "check ../delivery",
    "convert ../delivery converted",
    "verify ../delivery --skip-lerobot",
]
_FILES = {
    "roster.csv": "name,tier\nnew-2,junior\n",
    "policy.py": "def still(seen):\n    return seen['observation.state']\n",
    "logged.csv": "success,object,position,background\n" + "yes,cube,left,oak\nno,ball,right,felt\n" * 4,
}
_KEYED_BY_DATA = {"not_run", "faults", "values", "by", "failures", "weights", "cameras", "results", "states"}


def python_facts():
    """The names in `__all__`, and the objects that the functions return."""
    for name in goodtake.__all__:
        yield from _facts_of(name, getattr(goodtake, name))
    with _format_1(), goodtake.open_workspace(".") as workspace:
        episode = workspace.episode(workspace.episode_ids("recorded")[0])
        returned = {
            "open_workspace()": (workspace, "campaigns status episode_ids episode close __enter__ __exit__"),
            "open_dataset()": (goodtake.open_dataset("../delivery"), "indices episode"),
            "Episode.columns[]": (episode.columns["action"], "values names"),
            "Episode.cameras[]": (episode.cameras["head"], "images width height is_depth"),
        }
        for label, (value, names) in returned.items():
            for name in names.split():
                yield from _facts_of(f"{label}.{name}", getattr(value, name))


def _facts_of(label, value):
    yield f"python {label}"
    if inspect.isclass(value):
        if issubclass(value, Enum):
            yield from (f"python {label}.{member.name} = {member.value!r}" for member in value)
            return
        for name, member in vars(value).items():
            if not name.startswith("_"):
                yield from _facts_of(f"{label}.{name}", member)
        if not dataclasses.is_dataclass(value):
            return
        yield from (f"python {label}.{field.name}" for field in dataclasses.fields(value))
    elif not inspect.isroutine(value) or inspect.ismethoddescriptor(value):
        return
    parameters = list(inspect.signature(value).parameters.values())
    required = [each.name for each in parameters if each.default is each.empty and "*" not in str(each)]
    yield f"python {label} requires ({', '.join(required)})"
    for place, each in enumerate(parameters):
        yield f"python {label} takes {each.name}" + f" at {place}" * (each.kind is not each.KEYWORD_ONLY)
        if isinstance(each.default, str | int | float | None):
            yield f"python {label} takes {each.name} = {each.default!r}"


def command_facts(command=cli, words=("goodtake",)):
    """Every command, its arguments, its options with their choices and defaults, and what it requires."""
    label = f"command {' '.join(words)}"
    options = [each for each in command.params if isinstance(each, click.Option)]
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    required = [each.opts[0] for each in options if each.required]
    yield f"{label} requires {sum(each.required for each in arguments)} arguments and {sorted(required)}"
    yield from (f"{label} takes argument {place}" for place, _ in enumerate(arguments, 1))
    for option in options:
        values = 0 if option.is_flag else option.nargs
        yield from (f"{label} {flag} takes {values} values" for flag in option.opts)
        yield from (f"{label} {option.opts[0]} {choice}" for choice in getattr(option.type, "choices", ()))
        if isinstance(option.default, str | int | float) and not option.is_flag:
            yield f"{label} {option.opts[0]} defaults to {option.default!r}"
        if option.envvar:
            yield f"{label} {option.opts[0]} reads ${option.envvar}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from command_facts(command.get_command(context, name), (*words, name))


def json_facts():
    """The keys that commands print, when they are run one after another on the first format's workspace."""
    with _format_1():
        for name, text in _FILES.items():
            Path(name).write_text(text)
        Path("../store").mkdir()
        with goodtake.open_workspace(".") as workspace:
            episode_id = workspace.episode_ids("imported")[-1]
        for line in _LAB:
            if line == "sync":
                with Path("goodtake.toml").open("a") as settings:
                    settings.write('[store]\nurl = "../store"\n')
            words = [episode_id if word == "ID" else word for word in shlex.split(line)]
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                cli.main([*words, "--json"], standalone_mode=False)
            name = " ".join(words[: 2 if isinstance(cli.get_command(None, words[0]), click.Group) else 1])
            yield from _keys_of(f"json {name} ", json.loads(printed.getvalue()))


def _keys_of(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys_of(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in _KEYED_BY_DATA or isinstance(item, list):
                yield from _keys_of(f"{path}.{key}", item)


def file_facts():
    """The names of the checks and their limits, and the keys of settings, campaign and rig files."""
    modules = [
        import_module(found.name)
        for found in pkgutil.walk_packages(goodtake.__path__, "goodtake.")
        if "migrations" not in found.name
    ]
    all_checks = next(module.all_checks for module in modules if hasattr(module, "all_checks"))
    for check in all_checks():
        yield f"check {check.name}"
        yield from (f"check {check.name} has the limit {limit}" for limit in check.limits)
    sections = [model for model in BaseModel.__subclasses__() if model.__name__ == "Section"]
    for section in sections:
        sections += section.__subclasses__()
        yield from (f"setting {key}" for key in section.model_fields)


def route_facts():
    """The routes of the review server."""
    from goodtake.catalog.workspace import Workspace
    from goodtake.web.app import make_app

    with _format_1(), Workspace(Path()) as workspace:
        for route in make_app(workspace, None, "lead-1", "token", Path()).routes:
            yield from (f"route {method} {route.path}" for method in getattr(route, "methods", ["GET"]))


@contextlib.contextmanager
def _format_1():
    with TemporaryDirectory() as folder, tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        with contextlib.chdir(Path(folder, "workspace")):
            yield


KINDS = {
    "python": python_facts,
    "command": command_facts,
    "json": json_facts,
    "check setting": file_facts,
    "route": route_facts,
}

if __name__ == "__main__":
    fixture = Path(sys.argv[1]).absolute()
    facts = set(fixture.read_text().splitlines()) if fixture.exists() else set()
    facts.update(fact for list_facts in KINDS.values() for fact in list_facts())
    fixture.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
