"""A user's own sheet: its columns are carried through, and `--out` writes verdicts beside them."""

import codecs
import csv
import io
import json
from pathlib import Path

import pytest

from askrelay.cli import waiting
from askrelay.cli.sheet import columns, files
from askrelay.cli.sheet.keys import keyed

SHEET = Path("sheet.csv")
ONTO_ITSELF = ("ask", "--file", SHEET, "--out", SHEET, "--min-responses=3")


@pytest.fixture(autouse=True)
def in_a_new_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def table(delimiter=","):
    text = SHEET.read_bytes().decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def records():
    header, *rows = table()
    return [dict(zip(header, row, strict=True)) for row in rows]


def rewritten(text):
    """The file as `--out` writes it, if each added cell held its column's name in capitals."""
    file = files.read(text.encode(), "utf-8", {})
    added = {name: name.upper() for name in columns.ADDED}
    return file.source.with_verdicts(dict.fromkeys(file.asks, added)).decode()


def keys(text):
    return [
        ask.idempotency_key for ask in keyed(files.read(text.encode(), "utf-8", {}).asks.values())
    ]


def test_verdicts_land_beside_own_cells_and_an_edited_note_asks_nothing(cli, service, prompt):
    service.answer(f"{prompt} a", 1, 1, 1)
    service.answer(f"{prompt} b", "=1+1", "优惠", "c")
    own = [["007", f"{prompt} a", "茶|咖啡", "=A1\r\n two "], ["008", f"{prompt} b", "", " 1.50"]]
    with SHEET.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([["id", "Prompt", "options", "notes"], *own])
    SHEET.chmod(0o640)

    ran = cli(*ONTO_ITSELF, "--wait")
    assert ran.code == 3
    assert "Your own columns, which are not sent: id, notes\n" in ran.err
    assert [row[:4] for row in table()[1:]] == own
    agreed, differed = records()
    assert (agreed["answer"], agreed["source"]) == ("咖啡", "crowd")
    assert (agreed["tally"], agreed["status"]) == ("茶 (0) | 咖啡 (3)", "consensus")
    assert float(agreed["probability"]) > 0.9
    assert (differed["answer"], differed["verdict"]) == (
        "",
        "There is no verdict. The 3 answers differ.",
    )
    assert differed["tally"] == "'=1+1 (1) | c (1) | 优惠 (1)"
    assert SHEET.read_bytes().startswith(codecs.BOM_UTF8)
    assert SHEET.stat().st_mode & 0o777 == 0o640

    edited = SHEET.read_bytes().replace(b'" 1.50"', b'"edited"')
    SHEET.write_bytes(edited)
    again = cli(*ONTO_ITSELF, "--wait")
    assert "Enqueued 0 asks" in again.err
    assert "not sent: id, notes\n" in again.err
    assert SHEET.read_bytes() == edited


def test_without_a_wait_it_writes_what_is_known_and_says_whose_column_is_whose(cli, prompt):
    SHEET.write_text(f"prompt,Answer,source\n{prompt},mine,a book\n")
    ran = cli(*ONTO_ITSELF)
    assert "Your column answer is kept; the relay's is called askrelay_answer." in ran.err
    assert "1 with no verdict yet; run it again" in ran.err
    [row] = records()
    assert (row["Answer"], row["source"], row["askrelay_answer"]) == ("mine", "a book", "")
    assert row["askrelay_id"] == ran.out.split()[0]


@pytest.mark.parametrize(
    "text",
    [
        "prompt\nTea, or coffee?\n\nWhy?",
        "Week 3;;\n\nid;prompt;quorum;;\n1;Tea, or coffee?;2;;\n;;\n2;Why?\n",
        "prompt\tanswer\tanswer\nTea?\ta\tb\nprompt\tanswer\tanswer\nWhy?\t\t\n",
        '"my\nnotes",prompt\n"a\nb", "Tea, or coffee?"\n',
        ",prompt\n0,Tea?\n1,Tea?\n",
        "```csv\nprompt,id\nTea?,1\n```",
        '{"prompt": "茶?", "id": "007", "answer": 1}\n\n{"prompt": "Why?"}\n',
    ],
)
def test_its_own_output_has_the_same_keys_and_gains_no_columns(text):
    once = rewritten(text)
    assert "ANSWER" in once
    assert keys(once) == keys(text)
    assert rewritten(once) == once


def test_its_output_is_not_asked_again_because_a_flag_was_forgotten(cli, prompt):
    SHEET.write_text(f"prompt,fallback\n{prompt} a,Mine\n{prompt} b,Mine\n")
    cli(*ONTO_ITSELF, "--within=600")
    SHEET.write_bytes(edited := SHEET.read_bytes().replace(b"Mine", b"Changed", 1))
    forgot = cli(*ONTO_ITSELF)
    assert (forgot.code, SHEET.read_bytes()) == (1, edited)
    assert "line 3 was asked with another decide_within_seconds, so people would" in forgot.err
    assert "Enqueued 1 ask. 1 had been asked before" in cli(*ONTO_ITSELF, "--within=600").err

    assert "Enqueued 2 asks." in cli(*ONTO_ITSELF, "--idempotency-key=week-2").err
    assert "line 2 was asked with another --idempotency-key" in cli(*ONTO_ITSELF).err


@pytest.mark.parametrize(("separator", "written"), [(",", "0.875"), (";", "0,875")])
def test_a_probability_is_written_with_the_sheets_decimal_mark(separator, written):
    file = files.read(f"id{separator}prompt\n1{separator}Tea?".encode(), "utf-8", {})
    added = dict.fromkeys(columns.ADDED, "1.5") | {"probability": 0.875}
    SHEET.write_bytes(file.source.with_verdicts({2: added}))
    row = dict(zip(*table(separator), strict=True))
    assert (row["probability"], row["answer"]) == (written, "1.5")


def test_titles_blank_rows_and_the_separator_are_kept():
    SHEET.write_text(rewritten("Week 3\nid;prompt\n;\n1;Tea?"), encoding="utf-8", newline="")
    assert [row[:4] for row in table(";")] == [
        ["Week 3"],
        ["id", "prompt", "askrelay_id", "answer"],
        ["", ""],
        ["1", "Tea?", "ASKRELAY_ID", "ANSWER"],
    ]


def test_an_own_answer_survives_when_ours_was_deleted_and_columns_were_added():
    SHEET.write_text(rewritten("prompt,answer,askrelay_id,source,later\nTea?,mine,a,old,x"))
    [row] = records()
    assert (row["answer"], row["later"]) == ("mine", "x")
    assert (row["askrelay_answer"], row["source"]) == ("ANSWER", "SOURCE")


def test_json_lines_keep_their_own_keys_and_values():
    written = rewritten('{"id": "007", "prompt": "茶?", "source": [1, null]}')
    assert written.startswith('{"id": "007", "prompt": "茶?", "source": [1, null], "askrelay_id"')
    assert json.loads(written)["askrelay_source"] == "SOURCE"


@pytest.mark.parametrize(
    "heading",
    [
        "id",
        "notes",
        "status",
        "topic",
        "task",
        "date",
        "data",
        "response",
        "question",
        "prompt_id",
        "votes",
        "suggested_by",
    ],
)
def test_a_usual_heading_is_no_near_miss(heading):
    assert keys(f"prompt,{heading}\nTea?,x") == keys("prompt\nTea?")


def test_keep_makes_a_column_ones_own_whatever_its_name(offline):
    SHEET.write_text("prompt,Type,fallbacks\nTea?,bug,2")
    ran = offline("ask", "--file", SHEET, "--dry-run", "--keep=type", "--keep=fallbacks")
    assert ran.json["asks"][0]["type"] == "text"
    assert "not sent: Type, fallbacks" in ran.err


def test_an_interrupt_leaves_the_sheet_whole(cli, prompt, monkeypatch):
    def interrupted(*args, **kwargs):
        raise KeyboardInterrupt

    SHEET.write_text(f"prompt\n{prompt}")
    monkeypatch.setattr("askrelay.Client.as_settled", interrupted)
    ran = cli(*ONTO_ITSELF, "--wait")
    assert ran.code == 130
    assert "Run the same command to wait again" in ran.err
    [row] = records()
    assert (row["prompt"], row["askrelay_id"][:4]) == (prompt, "ask_")
    monkeypatch.setattr("askrelay.cli.saving.os.fsync", interrupted)
    assert cli(*ONTO_ITSELF).code == 130
    assert records() == [row]
    assert list(Path().iterdir()) == [SHEET]


def test_a_row_that_is_corrected_during_the_wait_gets_the_correction(
    cli, client, prompt, monkeypatch
):
    def as_settled(relay, asks, timeout):
        first, last = asks
        yield client.resolve(first, "Refund")
        client.correct(first, "Decline")
        yield client.resolve(last, "Refund")

    SHEET.write_text(f"prompt\n{prompt} a\n{prompt} b")
    monkeypatch.setattr("askrelay.Client.as_settled", as_settled)
    cli(*ONTO_ITSELF, "--wait")
    verdicts = [(row["answer"], row["source"]) for row in records()]
    assert verdicts == [("Decline", "owner"), ("Refund", "owner")]


def test_an_edit_made_during_the_wait_is_not_overwritten(cli, prompt, monkeypatch):
    def edit(client, asks):
        SHEET.write_text("an hour of work")
        return asks

    SHEET.write_text(f"prompt\n{prompt}")
    monkeypatch.setattr(waiting, "wait_for_all", edit)
    ran = cli(*ONTO_ITSELF, "--wait")
    assert (ran.code, SHEET.read_text()) == (1, "an hour of work")
    assert "changed meanwhile" in ran.err


def test_a_link_is_written_through(cli, prompt):
    Path("real.csv").write_text(f"prompt\n{prompt}")
    SHEET.symlink_to("real.csv")
    assert cli(*ONTO_ITSELF).code == 0
    assert SHEET.is_symlink()
    assert records()[0]["askrelay_id"]


@pytest.mark.parametrize(
    ("out", "complaint"),
    [
        ("missing/out.csv", "cannot be written: No such file"),
        (".", "is not one"),
        ("-", "is not one"),
        ("out.xlsx", "name a .csv file"),
        ("out.jsonl", "--out writes CSV"),
    ],
)
def test_a_bad_out_is_refused_before_the_relay_is_called(offline, out, complaint):
    SHEET.write_text("prompt\nTea?")
    ran = offline("ask", "--file", SHEET, "--out", out)
    assert ran.code == 1
    assert complaint in ran.err
    assert list(Path().iterdir()) == [SHEET]
