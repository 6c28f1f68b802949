"""Recall by words beside recall by words and meaning: what each finds, its time and its memory.

The queries in `bench/rewordings.txt` are model-written, and a rewording avoids the words of its
ask. The cut-off was chosen on 60 others. For the times, made-up prose fills the history, which is
still being indexed. `bench/precedents.txt` is one shop's history, in which many asks look alike.
"""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psutil
from sqlalchemy import func, select

from askrelay import Client
from bench import seeding
from bench.lab import Lab
from bench.report import Row, expect, latencies
from bench.sections import growth
from bench.sections.recall import Writer, timed
from tests.harness import Relay, Service, eventually
from tests.harness.model import model_folder
from worker.db.database import Database
from worker.db.tables import precedents
from worker.history.recall import NEWEST_BY_MEANING

WRITTEN = (Path(__file__).parents[1] / "rewordings.txt").read_text()
PAST = [line.split(" | ") for line in WRITTEN.partition("\n[tune]\n")[2].split("\n") if "|" in line]
SCORED = [line.split(" | ") for line in WRITTEN.partition("\n[score]\n")[2].splitlines()]
REWORDED = {line[2]: line[0] for line in SCORED if len(line) > 1}
UNRELATED = [line[0] for line in SCORED if len(line) == 1]


def run(lab: Lab) -> Iterator[Row]:
    size, writer = lab.size(100_000, 1000), Writer()
    written = [{"prompt": prompt, "options": options.split(" / ")} for prompt, options, _ in PAST]
    filler = [{"prompt": writer.prose().prompt} for _ in range(size - len(written))]
    yield from _one_shop()
    yield from _among(lab, f"{len(written)} asks", None, written)
    for database, workers in [("Postgres", 1), ("SQLite", None)]:
        yield from _among(lab, f"{database}, {size:,} asks", workers, filler + written)


def _one_shop() -> Iterator[Row]:
    _, context, lines = (Path(__file__).parents[1] / "precedents.txt").read_text().split("\n\n")
    with (
        Service() as service,
        Relay(service) as relay,
        Client(relay.url, api_key="") as client,
        closing(growth.database(relay)) as db,
    ):
        service.crowd = lambda question: question.add(0, 0, 0)
        past, wanted = [], {}
        for line in lines.replace("CONTEXT", " ".join(context.split())).splitlines():
            if line.startswith("> "):
                wanted[line[2:]] = past[-1]
            else:
                past.append(_decided(client, *line.split(" | ")))

        def first(way: str) -> Row:
            right = sum(it.id == wanted[q] for q in wanted for it in client.recall(q, limit=1))
            title = f"a shop's {len(past)} asks, {way}: the right one comes first"
            return Row(title, f"{right} of {len(wanted)}")

        yield first("words")
        relay.stop()
        relay.env["ASKRELAY_RECALL_MODEL"] = str(model_folder())
        relay.start()
        eventually(lambda: _indexed(db) == len(past), 120)
        yield first("words and meaning")


def _decided(client: Client, topic: str, prompt: str, options: str, note: str = "") -> str:
    choices = options.split(" / ")
    ask = client.wait(client.ask(prompt, choices, topic=topic, min_responses=3))
    if note:
        client.correct(ask, choices[1], note=note)
    return ask.id


def _among(lab: Lab, title: str, workers: int | None, past: list[dict]) -> Iterator[Row]:
    with lab.relay(workers, **growth.SETTINGS) as relay, closing(growth.database(relay)) as db:
        growth.write_originals(lab, relay)
        relay.stop()
        seeding.add_answered(db, past)
        seeding.finish(db)
        relay.start()
        yield from _scores(f"{title}, words", relay)
        without = _megabytes(relay)
        relay.stop()
        relay.env["ASKRELAY_RECALL_MODEL"] = str(model_folder())
        relay.start()
        began, searched = time.monotonic(), min(len(past), NEWEST_BY_MEANING + 100)
        eventually(lambda: _indexed(db) >= searched or time.sleep(1), 900)
        seconds = time.monotonic() - began
        yield Row(f"{title}: the newest {searched:,} indexed", f"{seconds:.0f} s")
        yield from _scores(f"{title}, words and meaning", relay)
        yield Row(f"{title}: memory", f"{without:.0f} MB, {_megabytes(relay):.0f} with the model")
        expect(not relay.server.logged("goes by words"), "the model could not be used")


def _scores(title: str, relay: Relay) -> Iterator[Row]:
    replies = {query: timed(relay, "/v1/recall", q=query) for query in [*REWORDED, *UNRELATED]}
    right = sum(prompt in replies[query][1] for query, prompt in REWORDED.items())
    stray = sum(bool(replies[query][1]) for query in UNRELATED)
    yield Row(f"{title}: rewordings found in the first 5", f"{right} of {len(REWORDED)}")
    yield Row(f"{title}: unrelated queries that found any", f"{stray} of {len(UNRELATED)}")
    yield Row(f"{title}: time", latencies([took for took, _ in replies.values()]))


def _indexed(db: Database) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.count()).where(precedents.c.model > ""))


def _megabytes(relay: Relay) -> float:
    return psutil.Process(relay.server.pid).memory_info().rss / 1e6
