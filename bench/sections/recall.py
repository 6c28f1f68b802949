"""Recall, search and the report over HTTP, among a caller's 100,000 answered, made-up asks.

The text is prose, one template and Chinese. Each query drops a word of an ask, and changes the
order and the endings of the rest. A search for a rare word reads all of the caller's text.
"""

import itertools
import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from bench import seeding
from bench.lab import Lab
from bench.report import Row, expect, latencies
from bench.sections import growth
from tests.harness import Relay


class Text(NamedTuple):
    prompt: str
    reworded: str
    """All but one of its words, in another order and, where words have them, with other endings."""


def run(lab: Lab) -> Iterator[Row]:
    size, repeats = lab.size((100_000, 100), (2000, 10))
    writer = Writer()
    kinds = {
        "prose": [writer.prose() for _ in range(size * 6 // 10)],
        "one template": [writer.templated() for _ in range(size * 3 // 10)],
        "Chinese": [writer.chinese() for _ in range(size // 10)],
    }
    past = [{"prompt": text.prompt} for texts in kinds.values() for text in texts]
    writer.chance.shuffle(past)
    for number, ask in enumerate(past):
        ask["topic"] = f"topic {number % 50}"
    for database, workers in [("Postgres", 1), ("SQLite", None)]:
        with lab.relay(workers, **growth.SETTINGS) as relay, closing(growth.database(relay)) as db:
            growth.write_originals(lab, relay)
            relay.stop()
            seeding.add_answered(db, past)
            seeding.finish(db)
            relay.start()
            title = f"{database}, {size:,} asks"
            for kind, texts in kinds.items():
                yield _recall(f"{title}: recall, {kind}", relay, texts[:repeats])
            yield from _searches(title, relay, kinds["prose"][:repeats])
            yield from _reports(title, relay, size, repeats // 5)


def _reports(title: str, relay: Relay, size: int, repeats: int) -> Iterator[Row]:
    for name, query, least in [
        ("all 50 topics", {}, size),
        ("one topic", {"topic": "topic 7"}, size // 50),
        ("only `recent`, as before a wait", {"days": 0}, 0),
    ]:
        replies = [relay.http.get("/v1/report", params=query) for _ in range(repeats)]
        report = replies[-1].raise_for_status().json()
        expect(report["asks"] >= least, "the report left asks out")
        expect(report["recent"]["questions"] == 20, "the report left recent questions out")
        seconds = [reply.raise_for_status().elapsed.total_seconds() for reply in replies]
        yield Row(f"{title}: report, {name}", latencies(seconds))


def _recall(measure: str, relay: Relay, texts: list[Text]) -> Row:
    replies = [timed(relay, "/v1/recall", q=text.reworded) for text in texts]
    seconds = [took for took, _ in replies]
    hits = sum(text.prompt in found for text, (_, found) in zip(texts, replies, strict=True))
    figure = f"{latencies(seconds)}; {hits} found among the first 5"
    return Row(measure, figure)


def _searches(title: str, relay: Relay, texts: list[Text]) -> Iterator[Row]:
    searches: dict[str, Callable[[str], str]] = {
        "three words of one ask": lambda prompt: " ".join(prompt.split()[:-4:-1]),
        "a word that no ask has": lambda _: "xylophone",
        "a word that most asks have": lambda _: "should",
    }
    search = partial(timed, relay, "/v1/asks", limit=20)
    for name, words in searches.items():
        seconds = [search(search=words(text.prompt))[0] for text in texts]
        yield Row(f"{title}: search, {name}", latencies(seconds))


def timed(relay: Relay, path: str, **query: object) -> tuple[float, list[str]]:
    began = time.perf_counter()
    reply = relay.http.get(path, params=query).raise_for_status()
    return time.perf_counter() - began, [ask["prompt"] for ask in reply.json()["asks"]]


class Writer:
    """Words follow Zipf's law, as a language's do. The template's are all equally common."""

    def __init__(self) -> None:
        self.chance = random.Random(0)
        stems = itertools.product("bcdfgkmprtvz", "aeiou", "bcdfgkmprtvz", "aeiou", "bcfgkmptvz")
        self._words = self.chance.sample(list(map("".join, stems)), 20_000)
        han = [chr(0x4E00 + n) for n in range(3000)]
        self._chinese = ["".join(self._common(han, 2)) for _ in self._words]

    def prose(self) -> Text:
        words = self._common(self._words, self.chance.randint(6, 20))
        return Text(f"Should we {' '.join(words)}?", " ".join(self._inflected(words)))

    def templated(self) -> Text:
        slots = [self.chance.choice(self._words[n : n + 20]) for n in range(100, 200, 20)]
        prompt = "A customer's {} {} failed at checkout. Should support {} the {} {}?"
        words = ["customer", "fail", "checkout", "support", *slots]
        return Text(prompt.format(*slots), " ".join(self._inflected(words)))

    def chinese(self) -> Text:
        words = self._common(self._chinese, self.chance.randint(6, 20))
        return Text(f"我们应该{''.join(words)}吗", "".join(self._most_of(words)))

    def _common(self, items: list[str], count: int) -> list[str]:
        return [items[int(len(items) ** self.chance.random()) - 1] for _ in range(count)]

    def _most_of(self, words: list[str]) -> list[str]:
        return self.chance.sample(words, len(words) - 1)

    def _inflected(self, words: list[str]) -> list[str]:
        return [word + self.chance.choice(["", "s", "ed", "ing"]) for word in self._most_of(words)]
