"""A contender gets no figure for a job that it did not wholly do."""

import pytest

from bench.fakes import Run
from bench.ledger import Job, expect_not_degraded, whole_jobs
from bench.peers import job
from bench.report import Unmeasured
from tests.harness import SECRET


@pytest.fixture
def notes(monkeypatch):
    """Two whole jobs, with the peers' own tally and signature."""
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("SERVICE_URL", "http://127.0.0.1")
    run, notes = Run(), {"questions": [], "webhooks": []}
    for ask in job.asks(2, "http://127.0.0.1/hook"):
        question_id = run.submit(job.submit(ask).content)["question_id"]
        *early, result = (job.result(ask, run.read(question_id)) for _ in range(3))
        assert early == [None, None]
        notes["questions"].append({"prompt": ask["prompt"], "at": 0, "reads": [1, 2, 3]})
        notes["webhooks"].append(webhook(ask, result))
    return notes


def webhook(ask, result):
    request = job.deliver(ask, result)
    return {"at": 4, "headers": dict(request.headers), "body": request.content.decode()}


def with_wrong_answer(notes):
    ask = {"prompt": notes["questions"][1]["prompt"], "callback_url": "http://127.0.0.1/hook"}
    notes["webhooks"][1] = webhook(ask, {"answer": "Neither"})


def test_whole_jobs_pass(notes):
    assert whole_jobs(notes, 2) == [Job(submitted_at=0, decided_at=3, delivered_at=4)] * 2


@pytest.mark.parametrize(
    ("shortcut", "complaint"),
    [
        (lambda notes: notes["questions"].append(notes["questions"][0]), "3 submits of 2"),
        (lambda notes: notes["questions"][0].update(reads=[1, 2]), "read 2 times"),
        (lambda notes: notes["questions"][0].update(reads=[1, 1.5, 3]), "after only 0.50 s"),
        (lambda notes: notes["webhooks"].pop(), "1 webhooks for 2"),
        (lambda notes: notes.update(webhooks=notes["webhooks"][:1] * 2), "repeated"),
        (lambda notes: notes["webhooks"][0].update(body="{}"), "not properly signed"),
        (with_wrong_answer, "result is wrong"),
    ],
)
def test_a_shortcut_is_named(notes, shortcut, complaint):
    shortcut(notes)
    with pytest.raises(Unmeasured, match=complaint):
        whole_jobs(notes, 2)


@pytest.mark.parametrize("line", ["running degraded", "Degraded: the broker is down"])
def test_one_degraded_worker_is_refused_with_its_log_line(line):
    healthy = "worker ready\n"
    expect_not_degraded([healthy, healthy])
    with pytest.raises(Unmeasured, match=f"bypassed the broker: {line}$"):
        expect_not_degraded([healthy, f"{healthy}{line}\nthe broker is back\n"])
