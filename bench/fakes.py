"""The service and the receiver, as cheap as Python can make them: they share the cores.

A question has one more response at each read, and all five at the third. Everything that
arrives is noted, to be checked when the clock has stopped.
"""

import asyncio
import json
import sys
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

import httptools
import uvloop

READS = 3


def winner(prompt: str) -> int:
    """The option that the crowd prefers. It varies, so that a result must come from the reads."""
    return sum(prompt.encode()) % 2


@dataclass
class Run:
    latency: float = 0
    silent: bool = False
    """Nobody answers until this is turned off, and then everybody has."""
    reads_to_close: int = READS
    questions: dict[str, dict] = field(default_factory=dict)
    webhooks: list[dict] = field(default_factory=list)
    reads: int = 0
    discarded: int = 0
    """Webhooks that are too many and too large to keep."""

    def counts(self) -> dict[str, int]:
        return {
            "questions": len(self.questions),
            "reads": self.reads,
            "webhooks": len(self.webhooks),
            "discarded": self.discarded,
        }

    def submit(self, body: bytes) -> dict:
        asked, now = json.loads(body), time.time()
        question_id = f"q_{time.monotonic_ns()}_{len(self.questions)}"
        self.questions[question_id] = {"prompt": asked["prompt"], "at": now, "reads": []}
        expires_at = datetime.fromtimestamp(now + asked.get("timeout_seconds", 3600), UTC)
        return {"question_id": question_id, "status": "OPEN", "expires_at": expires_at.isoformat()}

    def read(self, question_id: str) -> dict:
        self.reads += 1
        question = self.questions.get(question_id)
        if question:
            question["reads"].append(time.time())
        if not question or self.silent:
            return {"question_id": question_id, "status": "OPEN", "responses": []}
        best, reads = winner(question["prompt"]), len(question["reads"])
        closed = reads >= self.reads_to_close
        votes = [1 - best, best, best, best, best][: 5 if closed else reads]
        return {
            "question_id": question_id,
            "status": "CLOSED" if closed else "PARTIAL",
            "required_responses": 5,
            "current_responses": len(votes),
            "responses": [{"selected_option": vote, "confidence": 4} for vote in votes],
        }


class FakeConnection(asyncio.Protocol):
    run = Run()

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self.path, self.body, self.headers = "", b"", {}

    def on_url(self, url: bytes) -> None:
        self.path += url.decode()

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.decode().lower()] = value.decode()

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        run = self.run
        match self.path.split("/")[1:]:
            case ["agent", "questions"]:
                self.reply(201, run.submit(self.body), run.latency)
            case ["agent", "questions", question_id]:
                self.reply(200, run.read(question_id), run.latency)
            case ["hook"]:
                hook = {"at": time.time(), "headers": self.headers, "body": self.body.decode()}
                run.webhooks.append(hook)
                self.reply(200, {})
            case ["discard"]:
                run.discarded += 1
                self.reply(200, {})
            case ["begin"]:
                FakeConnection.run = Run(**json.loads(self.body))
                self.reply(200, {})
            case ["answer"]:
                run.silent = False
                self.reply(200, {})
            case ["counts"]:
                self.reply(200, run.counts())
            case ["notes"]:
                self.reply(200, {"questions": [*run.questions.values()], "webhooks": run.webhooks})
            case _:
                self.reply(404, {})

    def reply(self, status: int, value: dict, delay: float = 0) -> None:
        if delay:
            asyncio.get_running_loop().call_later(delay, self.reply, status, value)
        elif not self.transport.is_closing():
            body = json.dumps(value).encode()
            head = b"HTTP/1.1 %d OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            self.transport.write(head % (status, len(body)) + body)


async def serve(port: int) -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(FakeConnection, "127.0.0.1", port, backlog=4096)
    print("listening", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1])))
