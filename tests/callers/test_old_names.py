"""What a release let people import is still there."""

import ast
import io
import subprocess
import sys
import tarfile
from importlib import import_module

import pytest

from tests.harness import MissingProgram
from tests.harness.programs import ROOT

RELEASES = {"0.1": "6c9ed0d", "0.2.0": "0029b17"}
IN_SHEET = "cells columns csv_file files json_lines_file keys report rerun spreadsheet"


def public_names(commit):
    """Each module of the package at that commit, with each name that it defined or exported."""
    command = ["git", "archive", f"{commit}:client", "askrelay"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise MissingProgram("the project's git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for path in files.getnames():
            module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
            if path.endswith(".py") and "._" not in module:
                for name in defined_in(ast.parse(files.extractfile(path).read())):
                    if not name.startswith("_"):
                        yield module, name


def defined_in(tree):
    for node in tree.body:
        match node:
            case ast.Assign(targets=[ast.Name("__all__")]):
                yield from ast.literal_eval(node.value)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield node.name
            case ast.AnnAssign(target=ast.Name(name)):
                yield name
            case ast.Assign(targets=[target]):
                names = getattr(target, "elts", [target])
                yield from (each.id for each in names if isinstance(each, ast.Name))


@pytest.mark.parametrize("release", RELEASES)
def test_every_public_name_of_a_release_still_imports(release):
    names = list(public_names(RELEASES[release]))
    assert ("askrelay", "Client") in names
    assert [(at, name) for at, name in names if not hasattr(import_module(at), name)] == []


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
