"""Where the programs that tests run are found."""

import os
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
ASKRELAY = Path(sys.executable).with_name("askrelay")

OTHER_NAMES = {"chromium": ["chromium-browser", "google-chrome"]}


class MissingProgram(Exception):
    """Under pytest, this skips the test."""


def find(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    docker = Path("/usr").glob("lib*/docker/cli-plugins")
    folders = [*os.get_exec_path(), "/usr/sbin", *debian, *docker, *TOOLS.glob("*/bin")]
    path = os.pathsep.join(map(str, folders))
    found = (shutil.which(each, path=path) for each in [name, *OTHER_NAMES.get(name, [])])
    return next((Path(each) for each in found if each), None)


def require(name):
    if not (program := find(name)):
        raise MissingProgram(name)
    return program
