"""The client installs without the server."""

import shutil
import subprocess
import sys
from importlib.metadata import distributions

import pytest
from packaging.requirements import Requirement

from tests.harness import ROOT, require

SERVER_MODULES = "{'celery', 'fastapi', 'sqlalchemy', 'tasks', 'worker'}"


def from_a_path(folder):
    return str(ROOT / "client")


def from_a_git_url(folder):
    shutil.copytree(ROOT / "client", folder / "client")
    git = [require("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "client"]):
        subprocess.run([*git, *step], check=True)
    return f"git+{folder.as_uri()}#subdirectory=client"


@pytest.mark.parametrize("source", [from_a_path, from_a_git_url])
def test_the_client_installs_alone(source, tmp_path):
    target = tmp_path / "site"
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run([*pip, "--target", target, source(tmp_path / "repository")], check=True)

    [installed] = distributions(path=[str(target)])
    needs = {Requirement(line).name for line in installed.requires if "extra" not in line}
    assert (installed.name, needs) == ("askrelay-client", {"httpx", "pydantic", "standardwebhooks"})
    assert [
        path.name for path in target.iterdir() if "askrelay" in path.name and not path.suffix
    ] == ["askrelay"]
    assert (target / "askrelay/py.typed").exists()

    code = f"import sys, askrelay; print(askrelay.__file__, {SERVER_MODULES} & sys.modules.keys())"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=target, text=True)
    assert printed == f"{target.resolve() / 'askrelay/__init__.py'} set()\n"
