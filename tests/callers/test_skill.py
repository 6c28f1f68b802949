"""The skill that `askrelay skill` prints."""

import re
import subprocess
from importlib.resources import files

import pytest
import yaml

SKILL = files("askrelay").joinpath("SKILL.md").read_text(encoding="utf-8")


def test_it_is_in_the_agent_skills_format():
    before, front, body = SKILL.split("---\n", 2)
    fields = yaml.safe_load(front)
    assert (before, fields["name"]) == ("", "askrelay")
    assert fields.keys() <= {"name", "description", "compatibility"}
    assert 0 < len(fields["description"]) <= 1024
    assert len(body.splitlines()) < 100


@pytest.mark.slow
def test_every_command_in_it_works(relay, service, client):
    service.crowd = lambda question: "photo app" in question.prompt and question.add(*[1] * 5)
    script = "".join(re.findall(r"```sh\n(.*?)```", SKILL, re.DOTALL))
    ran = subprocess.run(
        ["sh", "-euc", script], env=relay.env, cwd=relay.folder, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    deferred, guessed, waited, for_the_owner = client.list()
    assert (waited.latest.answer, waited.latest.by) == ("Delete forever", "crowd")
    assert guessed.id in ran.stdout
    assert deferred.status == "cancelled"
    assert (for_the_owner.ask_owner_seconds, for_the_owner.owner_role) == (1800, "final")
    recalled_text = re.search(r'askrelay recall "(.+?)"', script)[1]
    assert client.recall(recalled_text)[0].id == waited.id
