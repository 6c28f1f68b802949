"""`askrelay ask --file`, as far as it goes without a relay."""

from pathlib import Path

import pytest

from askrelay.cli.sheet import files
from askrelay.cli.sheet.keys import keyed

CLEAN = """\
prompt,options,timeout_seconds,threshold
"Tea, or café?",Tea|Café,7200,0.75
Why?,,,
"""
EXPECTED = [("Tea, or café?", ["Tea", "Café"], 7200, 0.75), ("Why?", None, 3600, 0.666)]
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
JSON_LINES = """\
{"prompt": "Tea, or café?", "options": ["Tea", "Café"], "timeout_seconds": 7200, "threshold": 0.75}

{"prompt": "Why?", "options": null, "threshold": ""}
"""

SAME = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\nprompt;options;timeout_seconds;threshold\n"
    "Tea, or café?;Tea|Café;7.200;0,75\nWhy?;;;",
    "tabs": "prompt\toptions\ttimeout_seconds\tthreshold\n"
    "Tea, or café?\tTea|Café\t7200.0\t75%\nWhy?\t\t\t\n",
    "headings": " Prompt , OPTIONS,Timeout Seconds,threshold,,\n" + FIRST + SECOND,
    "title and blanks": 'Our "survey; week 3,,,\n\n' + HEADER + ",,,\n" + FIRST + " \n" + SECOND,
    "a question as the title": '"Which, do you think?",,,\n' + CLEAN,
    "typed": HEADER + ' "Tea, or café?", Tea | Café |, "7,200", .75\nWhy?\n',
    "two files joined": HEADER + FIRST + "\ufeff" + HEADER + SECOND,
    "joined, saved apart": HEADER
    + FIRST
    + '\ufeff\n\ufeff"prompt"'
    + HEADER[6:-1]
    + ",\n"
    + SECOND,
    "json lines joined": JSON_LINES.replace("\n\n", "\n\ufeff"),
    "full-width digits": CLEAN.replace("0.75", "\uff10\uff0e\uff17\uff15"),
    "own columns": "id," + HEADER[:-1] + ",notes\n007," + FIRST[:-1] + ",x\n008," + SECOND,
    "a json list": CLEAN.replace("Tea|Café", '"[""Tea"", ""Café""]"'),
    "fenced": f"```csv\n{CLEAN}```\n",
    "json lines": "\ufeff" + JSON_LINES.replace("\n", "\r\n"),
    "numbers as text": JSON_LINES.replace("7200", '"7200"'),
}

BAD = [
    ("Tea?,A|B\n", "line 1: there is no header row with a `prompt` column"),
    (
        "prompt,optons\nTea?,A|B",
        "line 1, column optons: is not a known field; did you mean options",
    ),
    ("Question,options\nTea?,A|B", "column Question: is not a known field; did you mean prompt?"),
    ("prompt,within\nTea?,60", "did you mean decide_within_seconds?"),
    ('{"prompt": "A?", "falback": "a"}', "did you mean fallback?"),
    ("prompt,Prompt\nA,B", "line 1, column Prompt: appears twice"),
    ("prompt,quorum\nTea, or coffee?,2", "line 2, column 3: has no heading"),
    ('prompt,quorum\n"Two\nlines",2\nTea?,many', "line 4, column quorum: must be a whole number"),
    ('prompt,quorum\n"Unclosed,2\nTea?,2\n', 'line 2: a cell that opens with " must close'),
    ('prompt,options\nTea?,"A, B"', "line 2, column options: separate the items with |"),
    ("prompt;decide_within_seconds\nTea?;5.000", "5.000 could be 5 or 5000"),
    ("prompt,options,fallback\nTea?,A|B,C", "line 2, column fallback: must be one of the options"),
    ("prompt,quorum\n,2", "line 2, column prompt: is required"),
    ("prompt,quorum\nTea?,2\nTotal,2", "line 3, column prompt: is a row of totals"),
    ("prompt,fallback\nA?,a\nfallback,prompt\nb,B?", "line 3: is a header that differs"),
    ("prompt,options\nA?,A|B\nprompt;options\nB?;A|B", "line 3: is a header that differs"),
    ("Prompt\nprompt,options\nA?,A|B", "line 2: is a header that differs from the one on line 1"),
    ("prompt,options\nTea?;A|B", "line 2: looks like a whole row in one cell"),
    ("prompt,options\nTea?\tA|B", "line 2: looks like a whole row in one cell"),
    ('prompt,options\n"Tea?,A|B"', "line 2: looks like a whole row in one cell"),
    *(
        (f"prompt,options\n{row}", "line 2: looks like a whole row in one cell")
        for row in (
            "哪个词更清楚\uff1f\uff0c移除|永久删除",
            "选一个词\uff1b移除\uff5c永久删除",
            "哪个词更清楚\uff1f移除|永久删除",
            "Tea?; Yes|No",
            "どちらですか\uff1f、はい",
            "شاي\u061f\u060c نعم|لا",
        )
    ),
    ("prompt,metadata\nTea?,{a}", "line 2, column metadata: is not valid JSON"),
    (
        "prompt,idempotency_key\nA?,k\nB?,k",
        "line 3, column idempotency_key: is the same as on line",
    ),
    ('{"prompt": "A?"}\n{"prompt": "B?",}', "line 2: is not valid JSON"),
    ('{"prompt": "A?"}\n[]', "line 2: must be a JSON object"),
    ('{"prompt": "A?", "prompt": "B?"}', "line 1: has the same key twice"),
    ("id,prompt,fallbak\n1,A?,a", "column fallbak: is not a known field; did you mean fallback?"),
    ("prompt,timeout\nA?,60", "did you mean timeout_seconds?"),
    ("prompt,Option A,Option B\nA?,a,b", "did you mean options?"),
    ("prompt,type\nA?,bug", "if the column is your own, add --keep type"),
    ("id,prompt\n1,A?\n2,", "line 3, column prompt: is required"),
    ("prompt,notes\nTea, or coffee?", "line 2, column prompt: seems to go on in the next cell"),
    ("prompt,notes\nRank red,green,", "line 2, column 3: has no heading"),
    ("A?\nB?\nPrompt\nC?", "line 2: is above the header on line 3, yet reads as a question"),
    ("A?\nPrompt,\nC?", "line 1: is above the header on line 2, yet reads as a question"),
    ("A?,2\nprompt,quorum\nZ?,2", "line 1: is above the header on line 2, yet reads as a question"),
    ("prompt,timeout_seconds\nTea?,60.500", "60.500 could be 60.5 or 60500"),
    ("prompt;timeout_seconds\nTea?;60,500", "60,500 could be 60.5 or 60500"),
    ('{"prompt": "Tea?", "timeout_seconds": "60.500"}', "60.500 could be 60.5 or 60500"),
    ('prompt,"notes\nA?,x\n"B?",y\nC?,z', 'line 1: a cell that opens with " must close'),
    ("prompt,mask\nTea?,perhaps", "line 2, column mask: must be true or false"),
    ('[\n {"prompt": "A?"}\n]', "one whole ask on each line"),
    ("prompt\n", "the file holds no asks"),
]


@pytest.fixture
def dry_run(offline):
    def run(text, *flags, saved_as="utf-8"):
        Path("asks").write_bytes(text.encode(saved_as))
        return offline("ask", "--file", "asks", "--dry-run", "--json", *flags)

    return run


def essentials(ran):
    fields = ("prompt", "options", "timeout_seconds", "threshold")
    return [tuple(ask[name] for name in fields) for ask in ran.json["asks"]]


def keys(text, run=""):
    return [
        ask.idempotency_key
        for ask in keyed(files.read(text.encode(), "utf-8", {}).asks.values(), run)
    ]


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_files_as_people_save_them_give_the_same_asks_and_keys(dry_run, text):
    assert essentials(dry_run(text)) == EXPECTED
    assert keys(text) == keys(CLEAN)


@pytest.mark.parametrize(("text", "complaint"), BAD)
def test_a_bad_file_is_refused_by_line_and_column(dry_run, text, complaint):
    ran = dry_run(text)
    assert (ran.code, ran.out) == (1, "")
    assert complaint in ran.err


def test_many_bad_rows_are_reported_together(dry_run):
    lines = dry_run("prompt,quorum\n" + "Tea?,0\n" * 25).err.splitlines()
    assert lines[19].startswith("line 21, column quorum")
    assert lines[20:] == ["... and 5 more", "askrelay: nothing was enqueued"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(dry_run, encoding):
    assert "--encoding" in dry_run(CLEAN, saved_as=encoding).err
    assert essentials(dry_run(CLEAN, "--encoding", encoding, saved_as=encoding)) == EXPECTED


def test_a_wrong_encoding_is_never_advised(dry_run):
    text = "prompt\nWhy?\n哪个更好"
    refused = dry_run(text, saved_as="gbk").err
    assert 'Save it as "CSV UTF-8"' in refused
    assert "cp1252" not in refused
    assert dry_run(text, "--encoding=gbk", saved_as="gbk").json["asks"][1]["prompt"] == "哪个更好"
    assert "leave out --encoding" in dry_run(text, "--encoding=gbk", saved_as="utf-8-sig").err


def test_what_is_skipped_or_interpreted_is_said(dry_run):
    ran = dry_run('Week 3\nprompt,timeout_seconds\nA?,"7,200"\nPrompt,timeout seconds\nB?')
    assert ran.err.splitlines()[:3] == [
        "line 1: skipped, since it is above the header: Week 3",
        "line 3, column timeout_seconds: 7,200 is read as 7200",
        "line 4: skipped, since it repeats the header",
    ]


def test_the_newer_fields_have_columns_and_headers_are_never_shown(dry_run):
    text = (
        "prompt,options,min_probability,reuse_within_seconds,ask_owner_seconds,mask,"
        'callback_url,callback_headers\nA?,a|b,80%,60,30,FALSE,https://a.test,"{""X"": ""t0ken""}"'
    )
    ran = dry_run(text)
    names = "min_probability", "reuse_within_seconds", "ask_owner_seconds", "mask"
    assert [ran.json["asks"][0][name] for name in names] == [0.8, 60, 30, False]
    assert "t0ken" not in ran.out + ran.err
    assert keys(text) == keys(text.replace("t0ken", "rotated"))


@pytest.mark.parametrize(
    ("text", "run", "digest"),
    [
        ("prompt\nWhy?", "", "e560a95826115e17350cb807490d417d"),
        ("prompt\nWhy?", "week-2", "5f66b0e834c77495124efd51e04c9174"),
        (
            "prompt,options,fallback,decide_within_seconds,metadata\n"
            '"Tea,\r\nor café?",茶|Café,茶,300,"{""n"": 1}"',
            "",
            "fa7870d509b842adec5c8c06888da741",
        ),
        (
            "prompt,min_responses,threshold,audience\nWhy?,9,75%,Ethics",
            "",
            "aff71d36a788dd63c882383b887dd569",
        ),
    ],
)
def test_rows_keep_the_keys_that_the_first_release_gave_them(text, run, digest):
    assert keys(text, run) == [f"file-{digest}-1"]


def test_a_teams_row_is_another_ask_once_it_gives_the_crowds_default():
    heading = "prompt,voters,quorum\n"
    assert keys(f"{heading}Why?,team,3") != keys(f"{heading}Why?,team,") != keys("prompt\nWhy?")
    assert keys(f"{heading}Why?,crowd,") == keys(f"{heading}Why?,,") == keys("prompt\nWhy?")


def test_a_spreadsheet_is_to_be_saved_as_csv(offline):
    Path("asks.XLSX").write_bytes(b"PK\x03\x04\xff")
    ran = offline("ask", "--file", "asks.XLSX")
    assert ran.code == 1
    assert "save it as CSV" in ran.err


def test_a_files_name_is_not_a_prompt(offline):
    assert offline("ask", "asks.csv", "--dry-run").code == 0
    Path("asks.csv").write_text(CLEAN)
    ran = offline("ask", "asks.csv")
    assert ran.code == 2
    assert "--file" in ran.err


def test_a_lone_prompt_column_keeps_its_commas(dry_run):
    asks = dry_run('prompt\nTea, or coffee; or not?\n"Milk, too?"\n').json["asks"]
    assert [ask["prompt"] for ask in asks] == ["Tea, or coffee; or not?", "Milk, too?"]


def test_a_row_with_only_a_prompt_keeps_its_punctuation(dry_run):
    asks = dry_run('prompt,quorum\n"Tea, milk; or 1,000 beans?"\nIs a;b clear?,\n').json["asks"]
    assert [ask["prompt"] for ask in asks] == ["Tea, milk; or 1,000 beans?", "Is a;b clear?"]


@pytest.mark.parametrize(
    "prompt",
    ["删除文件时\uff0c移除、删除哪个更清楚\uff1f为什么\uff1f", "菜单里\uff0c是|否 清楚吗\uff1f"],
)
def test_chinese_prose_keeps_its_commas(dry_run, prompt):
    assert dry_run(f"prompt,options\n{prompt}").json["asks"][0]["prompt"] == prompt


def test_flags_fill_only_the_empty_cells(dry_run):
    asks = dry_run(CLEAN, "--timeout-seconds", 600).json["asks"]
    assert [ask["timeout_seconds"] for ask in asks] == [7200, 600]
    assert "(given as a flag)" in dry_run(CLEAN, "--quorum", 0).err


def test_keys_follow_the_content_and_not_the_place():
    a, b, second_a = keys("prompt\nA?\nB?\nA?")
    assert len({a, b, second_a}) == 3
    assert keys("prompt\nNew?\nB?\nA?")[1:] == [b, a]
    assert keys("prompt,min_responses,quorum,type\nA?,5,3,text") == [a]
    assert a not in keys("prompt,min_responses\nA?,6") + keys("prompt\nA?", run="week-2")
    assert keys("prompt,idempotency_key\nA?,mine", run="week-2") == ["mine"]


def test_the_dry_run_works_out_what_the_limits_allow(dry_run, monkeypatch):
    rows = "prompt\n" + "".join(f"Number {n}?\n" for n in range(150))
    ran = dry_run(rows)
    assert ran.json["estimate"]["at_least_seconds"] == pytest.approx(2 * 3600, rel=0.01)
    assert "after 2.0 h" in ran.err
    assert "90 asks would expire unsubmitted" in dry_run(rows, "--within", 600).err

    monkeypatch.setenv("ASKRELAY_SUBMIT_LIMIT", "0")
    monkeypatch.setenv("ASKRELAY_MAX_OPEN", "50")
    monkeypatch.setenv("ASKRELAY_MAX_UNDECIDED", "0")
    estimate = dry_run(rows, "--timeout-seconds", 600).json["estimate"]
    assert (estimate["at_least_seconds"], estimate["at_most_seconds"]) == (0, 1200)
    assert estimate["too_late"] == 0


def test_a_dry_run_says_how_long_the_window_takes_if_nobody_answers(dry_run):
    rows = "prompt\n" + "".join(f"Number {n}?\n" for n in range(15))
    assert "at once, or after 40" in dry_run(rows).err


def test_a_dry_run_gives_a_far_deadline_no_priority(dry_run):
    deadlines = [""] * 100 + ["7000"] * 100
    rows = "".join(f"Number {n}?,{each}\n" for n, each in enumerate(deadlines))
    assert dry_run(f"prompt,decide_within_seconds\n{rows}").json["estimate"]["too_late"] == 40


def test_a_topic_is_read_and_leaves_a_rows_key_and_the_users_own_columns_alone():
    sheet = "prompt,Topic,topic_id,topics\nTea?, drinks ,7,x\nWhy?, ,8,y\n"
    asks = files.read(sheet.encode(), "utf-8", {}).asks.values()
    assert [ask.topic for ask in asks] == ["drinks", None]
    assert keys(sheet) == keys("prompt,topics\nTea?,x\nWhy?,y\n")
