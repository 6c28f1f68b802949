import re
from contextlib import closing

import httpx
from prometheus_client.parser import text_string_to_metric_families

from worker.db.database import Database


def database_of(relay):
    file = "sandbox.db" if relay.env.get("ASKRELAY_SANDBOX") else "askrelay.db"
    url = relay.env.get("DATABASE_URL", f"sqlite:///{relay.folder}/data/{file}")
    return closing(Database(re.sub(r"^postgres(ql)?:", "postgresql+psycopg:", url)))


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def scrape(relay, **headers):
    """Each sample, under its name without the prefix and then its labels' values."""
    reply = relay.http.get("/metrics", headers=headers)
    assert reply.status_code == 200, reply.text
    return {
        " ".join([sample.name.removeprefix("askrelay_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(reply.text)
        for sample in family.samples
    }


class Visitor(httpx.Client):
    """Keeps cookies and sends the console's forms, as a browser would."""

    def __init__(self, url):
        super().__init__(base_url=url, timeout=60, trust_env=False)

    def submit(self, action, headers=None, **fields):
        token = re.search(r'name="csrf" value="(\w+)"', self.get("/").text)[1]
        return self.post(action, data={"csrf": token, **fields}, headers=headers)

    def sign_in(self, key):
        assert self.submit("/sign-in", key=key).status_code == 303
        return self
