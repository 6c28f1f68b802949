import pytest

from worker.errors import DatabaseDown, SetupError
from worker.store.database import Database


@pytest.mark.parametrize("password", ["p@ssword", "p@ss/word"])
def test_a_bare_at_sign_in_a_password_is_refused_and_not_shown(password):
    with pytest.raises(SetupError, match="%40") as refusal:
        Database(f"postgresql+psycopg://askrelay:{password}@127.0.0.1/asks")
    assert password.partition("@")[2] not in str(refusal.value).replace("password", "")


def test_a_refused_statement_is_not_taken_for_an_outage(database_url):
    db = Database(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with pytest.raises(SetupError, match="no_such_table") as refusal, db.read() as connection:
        connection.exec_driver_sql("SELECT FROM no_such_table")
    db.close()
    assert not isinstance(refusal.value, DatabaseDown)
