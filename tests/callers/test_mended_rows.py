"""Text that the user took out of a sheet is not posted, and no row goes unasked."""

import csv
from pathlib import Path

import pytest

from tests.harness import Relay

SHEET, OUT = Path("sheet.csv"), Path("out.csv")


@pytest.fixture(scope="module")
def relay(service):
    """Its one submit of the hour is used, so every later ask stays queued."""
    with Relay(service, ASKRELAY_SUBMIT_LIMIT="1/3600") as running:
        running.opened(running.ask(prompt="Posted?", options=None, idempotency_key="posted")["id"])
        yield running


@pytest.fixture
def run(cli):
    """Runs the sheet, and gives the id and status of each row."""

    def run(*flags, out=SHEET):
        ran = cli("ask", "--file", SHEET, "--out", out, *flags)
        assert ran.code == 0, ran.err
        rows = csv.DictReader(out.read_text("utf-8-sig").splitlines())
        return [(row["askrelay_id"], row["status"]) for row in rows]

    return run


def mend(old, new):
    SHEET.write_bytes(SHEET.read_bytes().replace(old.encode(), new.encode(), 1))


def statuses(client, rows):
    return [client.get(ask_id).status for ask_id, _ in rows]


@pytest.mark.parametrize("out", [SHEET, OUT])
def test_a_mended_row_is_withdrawn_and_is_asked_again_if_it_comes_back(run, client, prompt, out):
    SHEET.write_text(f"prompt\n{prompt} Mira\n{prompt} for ann@shop.test\n")
    first = run(out=out)
    mend("Mira", "[name]")
    second = run(out=out)
    assert statuses(client, first) == ["cancelled", "queued"]
    assert (second[0][1], second[1]) == ("queued", first[1])

    mend("[name]", "Mira")
    third = run(out=out)
    assert statuses(client, second + third) == ["cancelled", "queued", "queued", "queued"]
    assert run(out=out) == third


@pytest.mark.parametrize(
    ("heading", "old", "new"),
    [
        ("options", "Mira|Ann", "One|Two"),
        ("mask", "false", "true"),
        ("owner_role", "final", "only"),
        ("idempotency_key", "first-try", "second-try"),
    ],
)
def test_so_is_a_row_whose_other_cells_were_mended(run, client, prompt, heading, old, new):
    SHEET.write_text(f"prompt,{heading}\n{prompt},{old}\n")
    first = run("--ask-owner=600")
    mend(old, new)
    run("--ask-owner=600")
    assert statuses(client, first) == ["cancelled"]


def test_so_is_one_whose_own_key_refuses_the_new_text(run, cli, client, prompt):
    SHEET.write_text(f"prompt,idempotency_key\nMira?,{prompt}\n")
    first = run()
    mend("Mira", "Who")
    assert cli("ask", "--file", SHEET).code == 1
    assert statuses(client, first) == ["cancelled"]


def test_a_copy_that_was_edited_leaves_its_original_alone(run, client, prompt):
    SHEET.write_text(f"prompt\n{prompt} a\n")
    first = run()
    copy = SHEET.read_bytes().splitlines()[-1].replace(b' a"', b' b"')
    SHEET.write_bytes(SHEET.read_bytes() + copy)
    assert statuses(client, first + run()) == ["queued"] * 3


def test_nothing_else_is_withdrawn(run, cli, client, prompt):
    SHEET.write_text(f"prompt\n{prompt} a\n")
    first = run(out=OUT)
    anew = run("--idempotency-key=week-2", out=OUT)
    SHEET.write_text(f"prompt\n{prompt} of another sheet\n")
    run(out=OUT)
    other = run()
    mend("another", "a third")
    assert cli("ask", "--file", SHEET, "--dry-run").code == 0
    assert cli("ask", "--file", SHEET, "--quorum=0").code == 1
    assert statuses(client, first + anew + other) == ["queued"] * 3


def test_another_sheet_that_shares_a_row_and_the_output_withdraws_nothing(run, client, prompt):
    SHEET.write_text(f"prompt\n{prompt} daily\n{prompt} a\n{prompt} b\n")
    monday = run(out=OUT)
    SHEET.write_text(f"prompt\n{prompt} daily\n{prompt} c\n")
    run(out=OUT)
    assert statuses(client, monday) == ["queued"] * 3


def test_a_private_sheet_is_not_posted_because_its_flags_were_forgotten(run, cli, client, prompt):
    SHEET.write_text(f"prompt\n{prompt}\n")
    run("--owner-role=only", "--ask-owner=600", out=OUT)
    assert "Give the same flags" in cli("ask", "--file", SHEET, "--out", OUT).err
    assert [ask.status for ask in client.list(search=prompt)] == ["open"]


def test_a_row_that_the_user_cancelled_stays_cancelled(run, client, prompt):
    SHEET.write_text(f"prompt\n{prompt}\n")
    [(ask_id, _)] = run()
    client.cancel(ask_id)
    assert run() == [(ask_id, "cancelled")]


def test_a_question_that_is_public_already_keeps_its_votes(cli, client):
    [posted] = client.list("open")
    SHEET.write_text(f"prompt,askrelay_id\nMended?,{posted.id}\n")
    ran = cli("ask", "--file", SHEET)
    assert f"{posted.id} is no longer in the file, and was already asked" in ran.err
    assert client.get(posted).status == "open"
