"""What a release let people import is still there."""

import subprocess
import sys
from importlib import import_module

import pytest

IN_SHEET = "cells columns csv_file files json_lines_file keys report rerun spreadsheet"


@pytest.mark.parametrize("name", IN_SHEET.split())
def test_a_moved_module_is_the_same_under_its_old_name(name):
    assert import_module(f"askrelay.cli.{name}") is import_module(f"askrelay.cli.sheet.{name}")


def test_a_program_written_for_the_old_names_runs():
    program = """
from askrelay.cli import files
from askrelay.cli.report import BadFile
from askrelay.cli.script import require
try:
    files.read(b"Why?", "utf-8", {})
except BadFile as error:
    print(*error.complaints)
"""
    assert b"no header row" in subprocess.check_output([sys.executable, "-c", program])
