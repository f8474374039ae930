"""The question before leaders are powered, and a lost screen, through the real control process."""

import asyncio

import pytest

from goodtake.rigs.lock import in_use
from testbed import powered_leaders as twin
from testbed.workstation import Workstation
from tests.support.shifts import at_the_rig

pytestmark = pytest.mark.realtime


async def test_leaders_are_powered_after_their_own_question_and_sink_once_the_screen_has_gone(
    workspace, tmp_path
):
    with Workstation("openarm-v2", tmp_path, settings=twin.POWERED) as bench:
        bench.move_leaders(twin.HANGING_RAD)
        rig, motors = twin.powered_rig(bench), bench.leader_parts
        async with at_the_rig(workspace, rig, engaged=False) as ui:
            await ui.until("Power leaders")
            await ui.press("c")
            await asyncio.sleep(0.3)
            assert ui.screen.banner.content.word == "POWER?" and not any(motor.enabled for motor in motors)
            await ui.press("b")
            await ui.until("Engage arms")
            assert all(motor.enabled for motor in motors) and not bench.enabled.any()
            await ui.press("c")
            await ui.banner("ENGAGE?")
        bench.wait_until(lambda: not in_use(rig.info))
        assert [(motor.status, motor.timeout_s) for motor in motors] == [(0, 0)] * 16
