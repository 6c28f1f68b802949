"""The schema. Times are Unix seconds; structured values are JSON text, decoded row by row."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Double,
    Index,
    Integer,
    PrimaryKeyConstraint,
    Text,
    text,
)
from sqlmodel import Field, SQLModel

Serial = BigInteger().with_variant(Integer, "sqlite")


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    only = text(where)
    return Index(name, *columns, unique=unique, sqlite_where=only, postgresql_where=only)


def _column(kind: Any, **options: Any) -> Any:
    return Field(sa_type=kind, **options)


def _while_set(name: str, *columns: str) -> Index:
    """An index of the rows in which the last of `columns` is not null."""
    return _partial(name, *columns, where=f"{columns[-1]} IS NOT NULL")


class Claimable(SQLModel):
    """A row that calls for a call: see `worker.db.claims`."""

    due_at: float | None = _column(Double)
    """When its next call may start."""
    leased_until: float | None = _column(Double)
    """While a call is out: when the worker that makes it is taken to be lost."""
    claim_count: int = 0
    """Only the latest claim may decide what comes next."""


class RelayRow(SQLModel, table=True):
    """The one row about the database itself."""

    __tablename__ = "relay"

    id: int = Field(primary_key=True)
    simulated: bool | None
    """None until a server first starts on this database."""
    feed_position: int = _column(BigInteger)


class WorkerRow(SQLModel, table=True):
    __tablename__ = "workers"

    name: str = _column(Text, primary_key=True)
    seen_at: float = _column(Double)
    stopped: bool = False
    """It stopped cleanly. Its row stays, to show if the clock is set back before the next start."""
    broker_fault: str | None = _column(Text, default=None)
    """Why the worker is running tasks without the broker, if it is."""


class AgentRow(SQLModel, table=True):
    """An agent id, known elsewhere only by this row's number, with its `LimiterState`."""

    __tablename__ = "agents"

    number: int = Field(default=None, primary_key=True)
    agent_id: str = _column(Text, unique=True)
    submit_failures: int = 0
    submits_paused_until: float = _column(Double, default=0)
    submits_paused_why: str = _column(Text, default="")
    submits_paused_status: int | None = None
    throttled_reads: int = 0
    reads_paused_until: float = _column(Double, default=0)
    reads_paused_why: str = _column(Text, default="")
    reads_paused_status: int | None = None
    reads_paid_until: float = _column(Double, default=0)
    submit_errors: int = _column(BigInteger, default=0)
    read_errors: int = _column(BigInteger, default=0)


class CallRow(SQLModel, table=True):
    """A call to the service that still counts against a limit."""

    __tablename__ = "calls"
    __table_args__ = (Index("calls_by_time", "agent", "kind", "at"),)

    number: int = _column(Serial, primary_key=True)
    agent: int
    kind: str = _column(Text)
    """The step that made it: "submit" or "poll"."""
    at: float = _column(Double)
    """When its reply came, by when the service had certainly counted it."""


class CallerRow(SQLModel, table=True):
    """Number 0 is for requests made without a key. A revoked key keeps its row."""

    __tablename__ = "callers"

    number: int = Field(primary_key=True)
    name: str = _column(Text, unique=True)
    key_hash: str | None = _column(Text, unique=True)
    admin: bool
    agent: int | None = Field(foreign_key="agents.number")
    webhook_secret: str = _column(Text)
    retiring_secrets: str = _column(Text)
    created_at: float = _column(Double)
    revoked_at: float | None = _column(Double)


class ConsoleSessionRow(SQLModel, table=True):
    """A sign-in, which lasts only while some caller has the key that it was made with."""

    __tablename__ = "console_sessions"

    token_hash: str = _column(Text, primary_key=True)
    key_hash: str = _column(Text)
    expires_at: float = _column(Double)


class MemberRow(SQLModel, table=True):
    """One of the team. A removed member keeps their row, and so their name."""

    __tablename__ = "members"

    number: int = Field(default=None, primary_key=True)
    name: str = _column(Text, unique=True)
    token_hash: str = _column(Text, unique=True)
    removed: bool


class VoteRow(SQLModel, table=True):
    """That a member has voted on a question. What they said is in its `responses`."""

    __tablename__ = "votes"
    __table_args__ = (Index("votes_by_member", "member", "at"),)

    question: int = _column(
        Serial, primary_key=True, foreign_key="questions.number", ondelete="CASCADE"
    )
    member: int = Field(primary_key=True, foreign_key="members.number")
    at: float = _column(Double)


class QuestionRow(Claimable, table=True):
    """What people are asked, for one ask or for several. It is the lock on its asks too.

        queued <-> posting -> open -> closed     all its responses are in
           |          |         |---> expired    the service says so, which it may never do
           |          +---------+---> failed     the service refused it, or lost it
           +------------------------> dropped    no ask waits for it to be posted

    A worker that was given up for lost can still report a POST, which opens a dropped question.
    A team's question starts open, and stays so until all have voted.

    Most indexes are on columns that are null once their work is done, so what a worker reads does
    not grow with the history.
    """

    __tablename__ = "questions"
    __table_args__ = (
        CheckConstraint(
            "state IN ('queued', 'posting', 'open', 'closed', 'expired', 'failed', 'dropped')",
            name="question_states",
        ),
        CheckConstraint(
            "agent = 0 OR state = 'failed'"
            " OR (state IN ('open', 'closed', 'expired')) = (service_id IS NOT NULL)",
            name="posted_has_id",
        ),
        CheckConstraint(
            "agent <> 0 OR (due_at IS NULL AND service_id IS NULL)", name="private_is_never_posted"
        ),
        CheckConstraint(
            "(state IN ('queued', 'posting')) = (position IS NOT NULL)"
            " AND (position IS NULL OR due_at IS NOT NULL)",
            name="unposted_is_in_line",
        ),
        _partial("questions_in_queue", "agent", "position", "number", where="position IS NOT NULL"),
        _while_set("questions_by_position", "caller", "position"),
        _while_set("questions_by_deadline", "agent", "decide_by"),
        _while_set("questions_due", "state", "agent", "due_at"),
        _while_set("questions_leased", "leased_until"),
        _while_set("questions_by_expiry", "agent", "expires_at"),
        _while_set("questions_with_a_slot", "agent", "slot_until"),
        _while_set("questions_erased", "erased_at"),
        Index("questions_by_key", "key", "number"),
        Index("questions_by_idempotency_key", "idempotency_key"),
    )

    number: int = _column(Serial, primary_key=True)
    caller: int
    agent: int
    """0 for one that is never posted, such as a team's."""
    asked_by: str = _column(Text)
    """The id of its first ask, which may have been deleted since."""
    idempotency_key: str = _column(Text)
    """Sent with it, in case the service honours that."""
    key: str | None = _column(Text)
    """The same for questions that were written alike. Null if no new ask may share it."""
    body: str = _column(Text)
    """What the service is sent, and so what strangers read."""
    written_options: str | None = _column(Text)
    """The options of `body`, as they were before masking."""
    created_at: float = _column(Double)
    erased_at: float | None = _column(Double)
    """When its last ask was deleted. The row stays a while, without text, for the limits."""
    state: str = _column(Text)

    position: int | None = _column(BigInteger)
    """Its position in the queue. Callers take turns, so several questions can have the same."""
    failed_submits: int
    uncertain_submits: int
    submit_error: str | None = _column(Text)
    """Why its latest submit failed."""

    service_id: str | None = _column(Text)
    submitted_at: float | None = _column(Double)
    expires_at: float | None = _column(Double)
    closed_at: float | None = _column(Double)
    """When a read first showed all its responses to be in."""
    responses: str = _column(Text)
    response_times: str | None = _column(Text)
    """When a read first showed each of `responses`. Null if release 0.1 read them."""
    received: int
    """How many responses were seen, counting those that are not votes."""
    reads: int
    late_reads: int
    """How many reads have been made since its last ask settled."""
    misses: int
    """How many reads running the service has not found it."""
    read_at: float | None = _column(Double)
    """When the latest read began."""
    seen_at: float | None = _column(Double)
    """When a read last succeeded."""
    read_error: str | None = _column(Text)
    """Why the latest read failed."""

    owners_verdict: str | None = _column(Text)
    """The owner's latest answer to any of its asks."""
    answered_at: float | None = _column(Double)
    """When they gave it."""

    # What the asks that wait on it need. `worker.asks.schedule` works these out at every change.
    decide_by: float | None = _column(Double)
    """The nearest of their `decide_within_seconds`, which can make it urgent."""
    post_by: float | None = _column(Double)
    """After this, posting it would serve none of them."""
    slot_until: float | None = _column(Double)
    """When it gives up its slot in the window, unless a response comes."""
    last_read_due: float | None = _column(Double)
    """When the next of them is due its last read. Null once none waits for responses."""
    responses_needed: int
    """The fewest new responses that could settle one of them."""


class AskRow(SQLModel, table=True):
    """What a caller asked, and the verdict.

        queued -> open -> with_owner -> consensus | completed | expired | failed | cancelled

    Any of the first three can be passed over. Callers see `with_owner` as the status `open`.
    """

    __tablename__ = "asks"
    __table_args__ = (
        CheckConstraint(
            "state IN ('queued', 'open', 'with_owner',"
            " 'consensus', 'completed', 'expired', 'failed', 'cancelled')",
            name="ask_states",
        ),
        CheckConstraint(
            "(state IN ('queued', 'open', 'with_owner')) = (verdict IS NULL)"
            " AND (verdict IS NULL) = (settled_at IS NULL)",
            name="settled_has_verdict",
        ),
        CheckConstraint(
            "verdict IS NOT NULL OR settle_by IS NOT NULL", name="unsettled_is_scheduled"
        ),
        CheckConstraint(
            "(state = 'with_owner') = (owner_until IS NOT NULL)", name="owner_is_timed"
        ),
        Index("asks_by_caller", "caller", "number"),
        Index("asks_by_caller_state", "caller", "state", "number"),
        Index("asks_by_state", "state", "number"),
        Index("asks_by_question", "question", "state"),
        _partial(
            "asks_by_key",
            "caller",
            "idempotency_key",
            where="idempotency_key IS NOT NULL",
            unique=True,
        ),
        _partial("asks_by_topic", "topic", "caller", "number", where="topic IS NOT NULL"),
        _while_set("asks_runoffs", "runoff_of"),
        _while_set("asks_to_settle", "settle_by"),
        _while_set("asks_settled", "settled_at"),
        _while_set("asks_with_owner", "owner_until"),
    )

    number: int = _column(Serial, primary_key=True)
    id: str = _column(Text, unique=True)
    caller: int
    idempotency_key: str | None = _column(Text)
    fields: str = _column(Text)
    callback_headers: str | None = _column(Text)
    """Kept apart from `fields`, which callers and events are shown."""
    local: bool | None = None
    """Its request came straight from this machine."""
    topic: str | None = _column(Text)
    """Without its letter case or spacing. `fields` has it as it was written."""
    has_fallback: bool = Field(sa_column_kwargs={"server_default": "0"})
    runoff_of: str | None = _column(Text)
    lesson: int | None = _column(BigInteger)
    """Recall and the report take the asks of one lesson for one decision. It is the number of a
    question: for a runoff, that of its text ask. Null stands for the ask's own."""
    text_warnings: str | None = _column(Text)
    """What was found in the prompt and the options when it was accepted."""
    created_at: float = _column(Double)

    question: int = _column(Serial, foreign_key="questions.number")
    option_order: str | None = _column(Text)
    """For each of the question's options, the index of this ask's. Null if they are in order."""
    follows_owner: bool = Field(sa_column_kwargs={"server_default": "1"})
    """It takes the answer that the owner gives to any ask of its question."""

    state: str = _column(Text)
    expires_at: float | None = _column(Double)
    """When the crowd's time runs out, once the question is posted."""
    owner_until: float | None = _column(Double)
    """When the owner's time runs out, while it waits for them."""
    settle_by: float | None = _column(Double)
    """When the sweeper judges it, if nothing else has. A settled ask has this only while it has
    yet to catch up with a change to its question."""
    settled_at: float | None = _column(Double)
    verdict: str | None = _column(Text)
    """As it stands. Earlier ones are in its events."""
    decided_by: str = _column(Text, sa_column_kwargs={"server_default": ""})
    """Who gave the verdict: "crowd", "team" or "owner". Empty if nobody did."""
    against_guess: str = _column(Text, sa_column_kwargs={"server_default": ""})
    """What is not the fallback: the "verdict", or only the votes' "leader", or ""."""
    error: str | None = _column(Text)
    """Why the crowd could not be asked."""
    sequence: int = 0
    """Counts its events."""


class AskTextRow(SQLModel, table=True):
    """What a search looks through, apart from the ask's wide row so that it reads less."""

    __tablename__ = "ask_texts"

    ask: int = _column(Serial, primary_key=True, foreign_key="asks.number", ondelete="CASCADE")
    ids: str = _column(Text)
    text: str = _column(Text)


class AskTermRow(SQLModel, table=True):
    """The index for recall: the hash of one term of an ask that people answered."""

    __tablename__ = "ask_terms"
    __table_args__ = (
        PrimaryKeyConstraint(
            "term", "caller", "ask", postgresql_include=["lesson", "precedence", "size"]
        ),
        Index("ask_terms_by_ask", "ask"),
        {"sqlite_with_rowid": False},
    )

    term: int = _column(BigInteger, primary_key=True)
    caller: int = Field(primary_key=True)
    ask: int = _column(Serial, primary_key=True, foreign_key="asks.number", ondelete="CASCADE")
    lesson: int = _column(BigInteger)
    precedence: int
    size: int
    """How many terms the ask's prompt has."""


class PrecedentRow(SQLModel, table=True):
    """An ask that people answered, and that recall can therefore give."""

    __tablename__ = "precedents"
    __table_args__ = tuple(
        Index(f"precedents_by_{name}", name, "ask") for name in ("caller", "lesson", "model")
    )

    ask: int = _column(Serial, primary_key=True, foreign_key="asks.number", ondelete="CASCADE")
    caller: int
    lesson: int = _column(BigInteger)
    precedence: int
    """The ask with the highest stands for its lesson."""
    model: str = _column(Text, sa_column_kwargs={"server_default": ""})
    """The digest of the model that made `vector`. Empty until one has."""
    vector: bytes | None = None


class EventRow(SQLModel, table=True):
    __tablename__ = "events"
    __table_args__ = (
        CheckConstraint("(sequence = 1) = (type <> 'ask.revised')", name="settles_once"),
        Index("events_by_ask", "ask", "sequence", unique=True),
        Index("events_by_caller", "caller", "position"),
    )

    position: int = _column(Serial, primary_key=True, sa_column_kwargs={"autoincrement": False})
    id: str = _column(Text, unique=True)
    ask: int = _column(Serial, foreign_key="asks.number", ondelete="CASCADE")
    caller: int
    sequence: int
    type: str = _column(Text)
    created_at: float = _column(Double)
    body: str = _column(Text)


class DeliveryRow(Claimable, table=True):
    """The outbox: an event on its way to a receiver."""

    __tablename__ = "deliveries"
    __table_args__ = (
        CheckConstraint("(status = 'pending') = (due_at IS NOT NULL)", name="pending_is_scheduled"),
        _while_set("deliveries_due", "due_at"),
        _while_set("deliveries_failed", "failed_at"),
    )

    event: int = _column(
        Serial, primary_key=True, foreign_key="events.position", ondelete="CASCADE"
    )
    ask_id: str = _column(Text)
    url: str = _column(Text)
    receiver: str = _column(Text)
    status: str = _column(Text, default="pending")
    failed_at: float | None = _column(Double)
    tries: int = 0
    """Attempts since the retry schedule last began."""
    attempts: str = _column(Text, default="[]")


class MessageRow(Claimable, table=True):
    """The message that tells the owner, or the team's channel, that an ask waits for them."""

    __tablename__ = "messages"
    __table_args__ = (
        CheckConstraint("(status = 'pending') = (due_at IS NOT NULL)", name="pending_is_due"),
        Index("messages_by_ask", "ask", "recipient", unique=True),
        _while_set("messages_due", "due_at"),
        _while_set("messages_failed", "failed_at"),
    )

    token: str = _column(Text, primary_key=True)
    """In the owner's message, and nowhere else, it is the link that answers the ask."""
    ask: int = _column(Serial, foreign_key="asks.number", ondelete="CASCADE")
    recipient: str = _column(Text)
    others: int = 0
    """How many more asks of the same batch it stands for."""
    status: str = _column(Text, default="pending")
    failed_at: float | None = _column(Double)
    tries: int = 0
    reached: str = _column(Text, default="")
    """The keys of the targets that have taken it, with spaces between."""
    error: str | None = _column(Text)


metadata = SQLModel.metadata
relay = metadata.tables["relay"]
workers = metadata.tables["workers"]
agents = metadata.tables["agents"]
calls = metadata.tables["calls"]
callers = metadata.tables["callers"]
console_sessions = metadata.tables["console_sessions"]
questions = metadata.tables["questions"]
asks = metadata.tables["asks"]
ask_texts = metadata.tables["ask_texts"]
ask_terms = metadata.tables["ask_terms"]
precedents = metadata.tables["precedents"]
events = metadata.tables["events"]
deliveries = metadata.tables["deliveries"]
messages = metadata.tables["messages"]
members = metadata.tables["members"]
votes = metadata.tables["votes"]
