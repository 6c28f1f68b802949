import pytest

from worker.db.tables import WorkerRow


def test_a_session_commits_only_if_it_writes_and_ends_well(db):
    with db.session(write=True) as session:
        session.add(row := WorkerRow(name="one", seen_at=1))
    assert row.seen_at == 1

    with pytest.raises(KeyError), db.session(write=True) as session:
        session.get(WorkerRow, "one").seen_at = 2
        session.flush()
        raise KeyError
    with db.session() as session:
        session.get(WorkerRow, "one").seen_at = 3
        assert session.get(WorkerRow, "other") is None

    with db.session() as session:
        row = session.get(WorkerRow, "one")
    assert row.seen_at == 1
