"""The log goes to the workspace's file, and not to handlers that a library has put on the root logger."""

import logging

import click

from goodtake.cli import main


def test_a_root_handler_is_not_given_the_lines_of_the_log(goodtake, monkeypatch, caplog):
    log = logging.getLogger("goodtake.evaluate")
    monkeypatch.setattr(main, "cli", click.Command("load", callback=lambda: log.info("Loaded a checkpoint.")))
    caplog.set_level(logging.INFO, "goodtake")
    assert goodtake().status == 0 and not caplog.messages
    log.info("The command has ended.")
    assert caplog.messages == ["The command has ended."]
