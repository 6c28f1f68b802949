"""One scene in progress: it plays the crowd and the owner, and checks the webhooks that follow."""

import re
import time

import httpx

from askrelay import Client, Event
from worker.sandbox.demo.scenes import Scene
from worker.sandbox.demo.screen import Screen

VOTE_EVERY = 0.8
OWNER_READS_FOR = 2


class Play:
    def __init__(
        self, scene: Scene, client: Client, sandbox: httpx.Client, receiver_url: str, screen: Screen
    ) -> None:
        self.scene = scene
        self._client, self._sandbox, self._screen = client, sandbox, screen
        self._votes = list(scene.votes)
        self._next_vote_at = time.monotonic() + VOTE_EVERY
        self._webhooks: dict[tuple[bool, int], tuple[str, str | None]] = {}
        self._owner_link: str | None = None
        fields = scene.request.model_dump()
        fields["callback_url"] = receiver_url
        self._ask = client.ask(**fields)
        screen.log(scene.name, f"asked: {self._ask.prompt}")
        if owners := self._ask.ask_owner_seconds:
            screen.log(scene.name, f"the crowd only advises, and then the owner gets {owners} s")
        elif seconds := self._ask.decide_within_seconds:
            screen.log(
                scene.name, f"must be decided in {seconds} s; fallback: {self._ask.fallback}"
            )

    @property
    def webhooks(self) -> tuple[tuple[str, str | None], ...]:
        return tuple(self._webhooks[place] for place in sorted(self._webhooks))

    @property
    def over(self) -> bool:
        return len(self._webhooks) >= len(self.scene.expected)

    def advance(self) -> None:
        self._ask = self._client.get(self._ask.id)
        self._screen.show(self.scene.name, self._ask)
        if self._votes and self._ask.question_id and time.monotonic() >= self._next_vote_at:
            self._vote(self._votes.pop(0))
        if self._owner_link and time.monotonic() >= self._next_vote_at:
            self._answer_as_owner(self._owner_link)

    def read(self, message: str) -> None:
        """A message has come to the owner."""
        if self._ask.prompt in message and (link := re.search(r"http://\S+", message)):
            self._screen.log_message(self.scene.name, message)
            self._owner_link = link[0]
            self._next_vote_at = time.monotonic() + OWNER_READS_FOR

    def receive(self, event: Event) -> None:
        now, place = event.data.latest, (bool(event.data.runoff_of), event.sequence)
        if event.data.id != self._ask.id or place in self._webhooks or not now:
            return
        self._webhooks[place] = (event.type, now.answer)
        self._screen.log_event(self.scene.name, event, now)
        if len(self._webhooks) == 1:
            if (without := self.scene.runoff_without) is not None:
                self._ask = self._client.runoff(self._ask, without=without)
                self._screen.log(self.scene.name, f"runoff: {' | '.join(self._ask.options or ())}")
            self._votes += self.scene.late_votes
            self._next_vote_at = time.monotonic() + VOTE_EVERY

    def _vote(self, given: int | str) -> None:
        options = self._ask.options or []
        answer = given if isinstance(given, str) else options[given]
        said = {"selected_option": options.index(answer)} if options else {"answer": answer}
        vote = {"question_id": self._ask.question_id, **said}
        self._sandbox.post("/human/responses", json=vote).raise_for_status()
        self._next_vote_at = time.monotonic() + VOTE_EVERY
        when = " late" if self._ask.settled else ""
        self._screen.log(self.scene.name, f"someone answers{when}: {answer}")

    def _answer_as_owner(self, link: str) -> None:
        self._owner_link = None
        self._screen.log(self.scene.name, f"the owner follows the link: {self.scene.owner_says}")
        form = {"answer": self.scene.owner_says}
        self._sandbox.post(link, data=form, follow_redirects=True).raise_for_status()
