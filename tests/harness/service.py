"""A scriptable fake of the Ask-a-Human service. It shares no code with the product's sandbox.

It behaves as the real one was observed to: nothing expires by itself, and a repeated POST makes a
second question. Wherever a method takes `which`, give a question's id, or a prompt to mean every
question with that prompt, including those not asked yet.
"""

import threading
import time
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.harness.faults import Reply, Script
from tests.harness.peer import Peer, Request
from tests.harness.waiting import eventually

ROUTE = "/agent/questions"
NOT_FOUND = Reply.error(404, "QUESTION_NOT_FOUND", "No such question.")


@dataclass
class Call(Request):
    agent_id: str | None = None
    prompt: str | None = None
    question_id: str | None = None


@dataclass
class Question:
    id: str
    agent_id: str
    body: dict
    created_at: float
    expires_at: float
    arrivals: list = field(default_factory=list)
    overrides: dict = field(default_factory=dict)
    gone: bool = False

    @property
    def prompt(self):
        return self.body["prompt"]

    @property
    def responses(self):
        return [response for at, response in self.arrivals if at <= time.time()]

    def add(self, *responses, after=0):
        """A number selects an option, a string is a text answer, and a dict goes as it is."""
        for given in responses:
            name = "answer" if isinstance(given, str) else "selected_option"
            response = given if isinstance(given, dict) else {name: given}
            self.arrivals.append((time.time() + after, response))

    def view(self):
        responses, wanted = self.responses, self.body.get("min_responses", 5)
        closed = len(responses) >= wanted
        return {
            "question_id": self.id,
            "status": "CLOSED" if closed else "PARTIAL" if responses else "OPEN",
            **{
                name: self.body[name] for name in ("prompt", "type", "options") if name in self.body
            },
            "required_responses": wanted,
            "current_responses": len(responses),
            "expires_at": _stamp(self.expires_at),
            **({"closed_at": _stamp(max(at for at, _ in self.arrivals))} if closed else {}),
            "responses": responses,
            **self.overrides,
        }


class Service(Peer):
    """`questions` maps ids to questions, and `calls` lists every call to `/agent` as it arrives.

    For whole runs, `crowd` is called with each new question, and `fault` with each call; it may
    return a step to play.
    """

    def __init__(self):
        super().__init__()
        self.questions = {}
        self.calls = []
        self.crowd = None
        self.fault = None
        self._by_prompt = defaultdict(list)
        self._changes = defaultdict(list)
        self._scripts = {}
        self._lock = threading.RLock()

    def answer(self, which, *responses, after=0):
        """Add responses, as in `Question.add`, that show from `after` seconds on."""
        self._change(which, lambda question: question.add(*responses, after=after))

    def expire_in(self, which, seconds):
        """Set `expires_at`, counted from now or from the question's creation. The status stays."""
        self._change(which, lambda question: setattr(question, "expires_at", time.time() + seconds))

    def expire(self, which):
        self.override(which, status="EXPIRED")

    def override(self, which, **fields):
        """Replace fields in the replies to reads."""
        self._change(which, lambda question: question.overrides.update(fields))

    def forget(self, which):
        self._change(which, lambda question: setattr(question, "gone", True))

    def on_post(self, prompt, *steps, forever=False):
        """Script the next POSTs of a prompt, or of any if `None`. No steps ends a script."""
        self._scripts["POST", prompt] = Script(steps, forever)

    def on_get(self, which, *steps, forever=False):
        self._scripts["GET", which] = Script(steps, forever)

    def asked(self, prompt):
        """The questions made with this prompt so far."""
        return list(self._by_prompt.get(prompt, []))

    def question(self, prompt, timeout=30):
        """Wait for the first question with this prompt."""
        return eventually(lambda: self.asked(prompt), timeout)[0]

    def posts(self, prompt=None):
        return self._calls("POST", prompt)

    def reads(self, which=None):
        return self._calls("GET", which)

    def handle(self, request, wire):
        if not request.path.startswith(ROUTE):
            return Reply.error(404, "NOT_FOUND").play(wire, None)
        call = self._describe(request)
        step = self._step_for(call)
        self.calls.append(call)
        work = self._create if call.method == "POST" else self._read
        return (step or work(call)).play(wire, lambda: work(call))

    def _describe(self, request):
        call = Call(**vars(request), agent_id=request.headers.get("X-Agent-ID"))
        if call.method == "POST":
            call.prompt = call.json.get("prompt")
        else:
            call.question_id = call.path.removeprefix(f"{ROUTE}/")
            question = self.questions.get(call.question_id)
            call.prompt = question and question.prompt
        return call

    def _step_for(self, call):
        for which in dict.fromkeys([*filter(None, [call.question_id, call.prompt]), None]):
            if (script := self._scripts.get((call.method, which))) and (step := script.next()):
                return step
        return self.fault and self.fault(call)

    def _create(self, call):
        if not call.prompt or call.json.get("type") not in ("text", "multiple_choice"):
            return Reply.error(400, "VALIDATION_ERROR", "A prompt and a type are required.")
        now, call.question_id = time.time(), f"q_{uuid.uuid4().hex[:12]}"
        lifetime = call.json.get("timeout_seconds", 3600)
        question = Question(call.question_id, call.agent_id, call.json, now, now + lifetime)
        with self._lock:
            for change in filter(None, [self.crowd, *self._changes.get(call.prompt, [])]):
                change(question)
            self.questions[question.id] = question
            self._by_prompt[call.prompt].append(question)
        created = {
            "question_id": question.id,
            "status": "OPEN",
            "poll_url": f"{ROUTE}/{question.id}",
        }
        return Reply(201, {**created, "expires_at": _stamp(question.expires_at)})

    def _read(self, call):
        with self._lock:
            question = self.questions.get(call.question_id)
            return NOT_FOUND if not question or question.gone else Reply(200, question.view())

    def _change(self, which, change):
        with self._lock:
            if which in self.questions:
                change(self.questions[which])
                return
            self._changes[which].append(change)
            for question in self.asked(which):
                change(question)

    def _calls(self, method, which):
        return [
            call
            for call in list(self.calls)
            if call.method == method and which in (None, call.prompt, call.question_id)
        ]


def _stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()
