"""The command and its table. Nothing here judges a speed."""

import pytest

from bench.__main__ import main
from bench.report import Row, percentile, table


@pytest.fixture
def votes(tmp_path):
    """One question, whose first three answers are outvoted by the rest."""
    answers, truth = tmp_path / "answers.csv", tmp_path / "truth.csv"
    rows = [f"7,{worker},{answer}" for worker, answer in enumerate("aabbbbbbb")]
    answers.write_text("\r\n".join(["question,worker,answer", *rows]), encoding="utf-8-sig")
    truth.write_text("question,truth\n7,b\n")
    return ["votes", "--answers", str(answers), "--truth", str(truth)]


def figure(output, measure):
    [line] = [line for line in output.splitlines() if line.startswith(f"| {measure}")]
    return line.split("|")[2].strip()


def test_votes_are_replayed_through_each_stop_rule(votes, capsys):
    assert main(votes) == 0
    output = capsys.readouterr().out
    assert figure(output, "`consensus` at 5") == (
        "0.0% right, 0.0% undecided, 3.0 answers waited for, 100.0% revised, then 100.0% right"
    )
    assert figure(output, "`decisive` at 9") == (
        "100.0% right, 0.0% undecided, 7.0 answers waited for, 0.0% revised, then 100.0% right"
    )


def test_without_files_the_votes_are_skipped_and_it_says_how_to_run_them(capsys):
    assert main(["votes"]) == 0
    assert "--answers CSV --truth CSV" in figure(capsys.readouterr().out, "stop rules")


def test_a_section_that_cannot_be_measured_fails_the_run_and_says_why(votes, tmp_path, capsys):
    (tmp_path / "truth.csv").write_text("question,label\n7,b\n")
    assert main(votes) == 1
    assert figure(capsys.readouterr().out, "votes").endswith("truth.csv has no column 'truth'")


def test_an_unknown_section_is_refused_by_name(capsys):
    with pytest.raises(SystemExit):
        main(["lagg"])
    assert "no section is named 'lagg'" in capsys.readouterr().err


def test_the_table_tells_met_from_missed_from_no_target():
    rows = [Row("a", "1", "2", True), Row("b", "3", "2", False), Row("c", "4")]
    verdicts = [line.split("|")[4].strip() for line in table(rows).splitlines()[2:]]
    assert verdicts == ["met", "MISSED", ""]


def test_a_percentile_is_a_measured_value():
    assert percentile(range(200, 0, -1), 0.99) == 198
    assert percentile([5, 9], 0.99) == 9
