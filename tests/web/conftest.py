import uuid
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from goodtake.campaigns.registration import register
from goodtake.episodes.manifest import Provenance
from goodtake.episodes.sealed import store_episode
from testbed.browsers import chromium
from testbed.catalogue import add_campaign, staffed_workspace
from testbed.episodes import make_episode
from testbed.ports import free_port
from testbed.reviewing import judge
from tests.support.browser import review_server

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


@pytest.fixture
def start(workspace):
    """Starts `review --web`, and gives its process and link."""
    with ExitStack() as servers:
        yield lambda reviewer="lead-1", port=None: servers.enter_context(
            review_server(workspace, reviewer, port or free_port())
        )


@pytest.fixture
def workspace(tmp_path):
    with staffed_workspace(tmp_path / "workspace") as workspace:
        add_campaign(workspace)
        yield workspace


@pytest.fixture
def add_episodes(workspace):
    """Sealed and judged, by default as flagged, so that all of them wait for a review."""

    def add(count, gate1="pass", gate2="flag", task="Put the cube in the bowl.", **shape):
        ids = []
        for index in range(count):
            origin = Provenance(campaign="cubes", task=task, operator="junior-1")
            folder = workspace.root / "episodes" / str(uuid.uuid4())
            manifest = store_episode(make_episode(index, **{"rows": 60} | shape), origin, folder)
            with workspace.writing() as tx:
                ids.append(register(tx, manifest).id)
        return judge(workspace, ids, gate1, gate2, score=0.37)

    return add
