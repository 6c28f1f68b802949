"""One scene in progress: it plays the voters and the owner, and notes the webhooks that follow."""

import re
import time
from dataclasses import dataclass
from functools import partial

import httpx

from askrelay import Client, Event
from worker.sandbox.demo.relay import RelayProcess
from worker.sandbox.demo.scenes import Scene
from worker.sandbox.demo.screen import Screen

VOTE_EVERY = 0.8
OWNER_READS_FOR = 2


@dataclass(frozen=True)
class Stage:
    client: Client
    http: httpx.Client
    relay: RelayProcess
    receiver_url: str
    screen: Screen


class Play:
    def __init__(self, scene: Scene, stage: Stage) -> None:
        self.scene, self._stage, self._log = scene, stage, partial(stage.screen.log, scene.name)
        self._votes = list(scene.votes)
        self._next_vote_at = time.monotonic() + VOTE_EVERY
        self._webhooks: dict[tuple[bool, int], tuple[str, str | None]] = {}
        self._owner_link: str | None = None
        self._ask = stage.client.ask(scene.prompt, callback_url=stage.receiver_url, **scene.fields)
        self._log(f"asked the {self._ask.voters}: {self._ask.prompt}")
        if seconds := self._ask.ask_owner_seconds:
            self._log(f"the crowd only advises, and then the owner gets {seconds} s")
        elif seconds := self._ask.decide_within_seconds:
            self._log(f"must be decided in {seconds} s; fallback: {self._ask.fallback}")

    @property
    def webhooks(self) -> list[tuple[str, str | None]]:
        return [self._webhooks[place] for place in sorted(self._webhooks)]

    def advance(self) -> None:
        self._ask = self._stage.client.get(self._ask.id)
        self._stage.screen.show(self.scene.name, self._ask)
        if time.monotonic() < self._next_vote_at:
            return
        if self._votes and self._ask.status != "queued":
            self._vote(self._votes.pop(0))
            self._next_vote_at = time.monotonic() + VOTE_EVERY
        elif link := self._owner_link:
            self._owner_link, form = None, {"answer": self.scene.owner_says}
            self._log(f"the owner follows the link: {self.scene.owner_says}")
            self._stage.http.post(link, data=form, follow_redirects=True).raise_for_status()

    def read(self, message: str) -> None:
        """A message has come to the owner."""
        if self._ask.prompt in message and (link := re.search(r"http://\S+", message)):
            self._log("the owner gets a message:", message)
            self._owner_link = link[0]
            self._next_vote_at = time.monotonic() + OWNER_READS_FOR

    def receive(self, event: Event) -> None:
        now, place = event.data.latest, (bool(event.data.runoff_of), event.sequence)
        if event.data.id != self._ask.id or place in self._webhooks or not now:
            return
        self._webhooks[place] = (event.type, now.answer)
        self._stage.screen.log_event(self.scene.name, event, now)
        if len(self._webhooks) == 1:
            if not self._ask.options:
                self._ask = self._stage.client.runoff(self._ask)
                self._log(f"runoff: {' | '.join(self._ask.options or ())}")
            self._votes += self.scene.late_votes

    def _vote(self, answer: str) -> None:
        ask, voter, http, relay = self._ask, "someone", self._stage.http, self._stage.relay
        if ask.voters == "team":
            voter, token = relay.members[len(ask.responses)]
            url, bearer = f"{relay.url}/v1/asks/{ask.id}/vote", {"Authorization": f"Bearer {token}"}
            http.post(url, json={"answer": answer}, headers=bearer).raise_for_status()
        else:
            options = ask.options or []
            said = {"selected_option": options.index(answer)} if options else {"answer": answer}
            vote = {"question_id": ask.question_id, **said}
            http.post("/human/responses", json=vote).raise_for_status()
        self._log(f"{voter} answers{' late' if ask.settled else ''}: {answer}")
