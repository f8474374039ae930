import subprocess
import sys
import wave

import numpy as np
import pytest

from goodtake.tui.pacing import RedrawLimiter
from goodtake.tui.repeat_filter import RepeatFilter
from goodtake.tui.review.traces import plot
from goodtake.tui.shift.banner import large_word
from goodtake.tui.shift.question_labels import QUESTIONS
from goodtake.tui.shift.sounds import SoundCue, SoundPlayer
from goodtake.tui.widgets.lettering import large_letters
from goodtake.tui.widgets.mosaic import in_colour


def test_a_foot_resting_on_a_pedal_is_one_press():
    resting_s = [0, *np.arange(0.66, 3, 0.04)]
    repeats = RepeatFilter(iter([*resting_s, 4, 4.3]).__next__)
    assert sum(repeats.counts("c") for _ in resting_s) == 1
    assert repeats.counts("c")
    assert repeats.counts("b")


def test_a_list_can_be_stepped_through_quickly_but_not_by_key_repeat():
    repeats = RepeatFilter(iter([0, 0.25, 0.5, 0.53]).__next__)
    assert [repeats.counts("b", may_be_quick=True) for _ in range(4)] == [True, True, True, False]


def test_a_foot_on_two_pedals_is_one_press():
    repeats = RepeatFilter(iter([0, 0.02, 0.52, 0.55, 2]).__next__)
    assert [repeats.counts(key) for key in "cbbbb"] == [True, False, False, False, True]


@pytest.mark.parametrize("drawing_s", [0.02, 0.08])
def test_pictures_take_their_share_of_a_core_whatever_they_cost(drawing_s):
    now_s = busy_s = 0.0
    pacer = RedrawLimiter(0.1, lambda: now_s, lambda: busy_s)
    while now_s < 60:
        busy_s += drawing_s * pacer.due(100)
        now_s += 0.01
    assert busy_s / now_s == pytest.approx(0.1, rel=0.1)


def test_pictures_wait_for_a_terminal_that_is_behind():
    code = "import os, sys; from goodtake.tui.pacing import RedrawLimiter\n"
    code += "os.set_blocking(2, False); print(RedrawLimiter(1).due(1))\n"
    code += "try:\n    while True: os.write(2, b'x' * 4096)\n"
    code += "except BlockingIOError: print(RedrawLimiter(1).due(1))"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        assert child.stdout.read().split() == [b"True", b"False"]


def test_an_edge_inside_a_character_is_drawn_where_it_is():
    image = np.zeros((8, 8, 3), np.uint8)
    image[5:, :4], image[:, 4:5] = (252, 4, 4), (4, 4, 252)
    [[low, left]] = in_colour(image.repeat(8, axis=0).repeat(8, axis=1), 2, 1)
    assert (low.text, low.style.color.triplet) == ("▃", (252, 4, 4))
    assert (left.text, left.style.color.triplet) == ("▎", (4, 4, 252))


def test_a_trace_shows_a_spike_of_one_frame_and_a_gap():
    values = np.zeros(3000)
    values[1600], values[:900] = 1, np.nan
    top, bottom = plot(values, 10, 2)
    assert [column for column, glyph in enumerate(top) if glyph != " "] == [5]
    assert bottom.startswith("   ⣀")


@pytest.mark.parametrize(
    "word", [*(content.word for content in QUESTIONS.values()), "DISCARDED", "WHICH RIG?", "REC 10:00"]
)
def test_the_longest_words_are_large_in_80_columns(word):
    assert "█" in "".join(large_word(word, 80, 4))
    assert large_letters(word, 10, 1) == [word]


async def test_tones_play_where_there_is_a_player_and_the_bell_where_it_fails(tmp_path, monkeypatch):
    player, rings = tmp_path / "aplay", []
    player.write_text(f'#!/bin/sh\n/bin/cp "$1" "{tmp_path}/heard.wav"\n')
    player.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    await SoundPlayer(lambda: rings.append("over ssh")).play(SoundCue.START)
    assert rings == ["over ssh"]

    monkeypatch.delenv("SSH_CONNECTION")
    monkeypatch.setattr("goodtake.tui.shift.sounds._LONGEST_S", 120)
    sounds = SoundPlayer(lambda: rings.append("no sound card"))
    await sounds.play(SoundCue.STEP)
    with wave.open(str(tmp_path / "heard.wav")) as file:
        samples, rate_hz = np.frombuffer(file.readframes(file.getnframes()), "<i2"), file.getframerate()
    assert np.abs(np.fft.rfft(samples)).argmax() * rate_hz / len(samples) == pytest.approx(880, abs=10)
    player.write_text("#!/bin/sh\nexit 1\n")
    await sounds.play(SoundCue.STEP)
    assert rings == ["over ssh", "no sound card"]


def test_the_ui_starts_without_the_training_stack():
    code = "import sys, goodtake.tui.launch; print(sorted({'torch', 'lerobot'} & set(sys.modules)))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "[]\n"
    )
