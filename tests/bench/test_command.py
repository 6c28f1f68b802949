"""The command and its table. Nothing here judges a speed."""

import pytest

from bench.__main__ import main
from bench.medians import medians
from bench.report import Row, percentile, table
from bench.sections.cost import Cost, compare_batches, compare_singly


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


def cost(cpu, asks_per_second=1):
    return Cost(asks_per_second, {"workers": cpu - 1, "Postgres": 1}, enqueuer=99)


def test_single_asks_are_compared_with_celery_even_if_another_peer_is_cheaper():
    row = compare_singly({"askrelay": cost(75), "celery": cost(50), "dbos": cost(10)})
    assert row.figure == "1.50x celery's"


def test_batches_are_compared_with_the_best_peer_at_each_measure():
    costs = {"floor": cost(5, 200), "celery": cost(50, 40), "dbos": cost(40, 30)}
    costs["askrelay"] = cost(20, 60)
    ratios = [row.figure for row in compare_batches(costs, costs)]
    assert ratios == ["0.50x dbos's", "1.50x celery's", "1.50x celery's"]


def test_the_table_holds_measures_and_figures_alone():
    lines = table([Row("idle", "1%")]).splitlines()
    assert lines == ["| measure | figure |", "| ------- | ------ |", "| idle    | 1%     |"]


def test_each_number_of_a_figure_gets_its_own_median():
    assert medians(["9.5 ms, 1,200/s", "10.0 ms, 900/s", "12.5 ms, 1,000/s"]) == "10.0 ms, 1,000/s"
    assert medians(["0.5x dbos's", "0.6x celery's"]) == "0.5x dbos's / 0.6x celery's"


def test_a_percentile_is_a_measured_value():
    assert percentile(range(200, 0, -1), 0.99) == 198
    assert percentile([5, 9], 0.99) == 9


def test_a_unanimous_poll_is_always_right_and_shows_probability_to_be_too_low(tmp_path, capsys):
    (tmp_path / "polls.jsonl").write_text('{"counts": [0, 9]}\n{"counts": [4, 4]}\n')
    assert main(["sure", "--quick", "--opinions", str(tmp_path / "polls.jsonl")]) == 0
    output = capsys.readouterr().out
    assert figure(output, "`min_probability` 0.95, at most 9") == (
        "100.0% answered, 100.0% of them right, 4.0 answers waited for, calibration error 0.031"
    )
    assert "1 asks drawn from 1 polls" in output


@pytest.mark.slow
def test_the_statements_are_counted_through_todays_steps(postgres, capsys):
    assert main(["statements"]) == 0
    assert "deliver" in figure(capsys.readouterr().out, "a lone ask with three polls")
