"""The schema. Times are Unix seconds; structured values are JSON text, decoded row by row."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    CheckConstraint,
    Column,
    Double,
    Index,
    Integer,
    PrimaryKeyConstraint,
    Text,
    text,
)
from sqlmodel import Field, SQLModel

Serial = BigInteger().with_variant(Integer, "sqlite")
_BY_TURN = "agent", "turn", "number"


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    only = text(where)
    return Index(name, *columns, unique=unique, sqlite_where=only, postgresql_where=only)


def _column(kind: Any, **options: Any) -> Any:
    return Field(sa_type=kind, **options)


def _claim_count() -> Any:
    # The column keeps its released name, so that older workers can run during an upgrade.
    return Field(sa_column=Column("step", Integer, key="claim_count", nullable=False, default=0))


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
    broker_fault: str | None = _column(Text, default=None)
    """Why the worker is running tasks without the broker, if it is."""


class AgentRow(SQLModel, table=True):
    """An agent id, known elsewhere only by this row's number, with its `Allowance`."""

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
    """The step, or "hold" for the turn of an ask that the window held."""
    at: float = _column(Double)
    out_of_turn: bool | None = None
    """A submit that used no turn: its ask was held before, or jumped."""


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


class AskRow(SQLModel, table=True):
    """The columns from `id` down are those of `AskState`.

    The working indexes are partial, on columns that are null once their work is done, so what
    a worker reads does not grow with the history.
    """

    __tablename__ = "asks"
    __table_args__ = (
        CheckConstraint(
            "(status IN ('queued', 'open')) = (result IS NULL)"
            " AND (result IS NULL) = (settled_at IS NULL)",
            name="settled_has_result",
        ),
        CheckConstraint(
            "result IS NOT NULL OR (due_at IS NOT NULL AND settle_by IS NOT NULL)",
            name="unsettled_is_scheduled",
        ),
        Index("asks_by_caller", "caller", "number"),
        Index("asks_by_caller_status", "caller", "status", "number"),
        Index("asks_by_status", "status", "number"),
        _partial(
            "asks_by_key",
            "caller",
            "idempotency_key",
            where="idempotency_key IS NOT NULL",
            unique=True,
        ),
        _partial("asks_in_line", "agent", "decide_by", "turn", "number", where="turn IS NOT NULL"),
        _partial("asks_held", *_BY_TURN, where="turn IS NOT NULL AND held_at IS NOT NULL"),
        _partial("asks_unheld", *_BY_TURN, where="turn IS NOT NULL AND held_at IS NULL"),
        _partial("asks_retrying", "agent", where="turn IS NOT NULL AND error IS NOT NULL"),
        _partial("asks_by_turn", "caller", "turn", where="turn IS NOT NULL"),
        _partial("asks_due", "next_step", "agent", "due_at", where="due_at IS NOT NULL"),
        _partial("asks_claimed", "claimed_at", where="claimed_at IS NOT NULL"),
        _partial("asks_to_settle", "settle_by", where="settle_by IS NOT NULL"),
        _partial("asks_still_open", "agent", "open_until", where="open_until IS NOT NULL"),
        _partial("asks_settled", "settled_at", where="settled_at IS NOT NULL"),
        Index("asks_by_question", "question_key", "reused_from", "number"),
        _partial("asks_sharing", "reused_from", where="reused_from IS NOT NULL"),
        _partial("asks_by_topic", "topic", "caller", "number", where="topic IS NOT NULL"),
        _partial("asks_with_owner", "owner_until", where="owner_until IS NOT NULL"),
    )

    number: int = _column(Serial, primary_key=True)
    caller: int
    agent: int
    idempotency_key: str | None = _column(Text)
    decide_by: float = _column(Double)
    turn: int | None = _column(BigInteger)
    """Its place in line among callers, while it is queued."""
    jumped: bool | None = None
    """The window let it out before its turn."""
    claim_count: int = _claim_count()
    """Only the latest claim may schedule what comes next."""
    sequence: int = 0
    """Counts events."""
    question_key: str | None = _column(Text)
    """The same for asks that could share a question."""
    callback_headers: str | None = _column(Text)
    """Kept apart from `fields`, which callers and events are shown."""
    local: bool | None = None
    """Its request came straight from this machine."""
    topic: str | None = _column(Text)
    """Without its letter case or spacing. `fields` has it as it was written."""

    id: str = _column(Text, unique=True)
    fields: str = _column(Text)
    created_at: float = _column(Double)
    status: str = _column(Text)
    question_id: str | None = _column(Text)
    submitted_at: float | None = _column(Double)
    expires_at: float | None = _column(Double)
    settled_at: float | None = _column(Double)
    closed_at: float | None = _column(Double)
    responses: str = _column(Text)
    response_times: str | None = _column(Text)
    received: int
    result: str | None = _column(Text)
    revised_result: str | None = _column(Text)
    error: str | None = _column(Text)
    next_step: str | None = _column(Text)
    due_at: float | None = _column(Double)
    claimed_at: float | None = _column(Double)
    settle_by: float | None = _column(Double)
    open_until: float | None = _column(Double)
    held_at: float | None = _column(Double)
    post_by: float | None = _column(Double)
    place_until: float | None = _column(Double)
    failed_submits: int
    uncertain_submits: int
    give_up_at: float | None = _column(Double)
    reads: int
    late_reads: int
    last_read_at: float | None = _column(Double)
    last_seen_at: float | None = _column(Double)
    misses: int
    read_error: str | None = _column(Text)
    text_warnings: str | None = _column(Text)
    reused_from: str | None = _column(Text)
    posted_options: str | None = _column(Text)
    owner_until: float | None = _column(Double)
    ending: str | None = _column(Text)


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
        PrimaryKeyConstraint("caller", "term", "ask", postgresql_include=["question", "size"]),
        Index("ask_terms_by_ask", "ask"),
        {"sqlite_with_rowid": False},
    )

    caller: int = Field(primary_key=True)
    term: int = _column(BigInteger, primary_key=True)
    ask: int = _column(Serial, primary_key=True, foreign_key="asks.number", ondelete="CASCADE")
    question: int = _column(BigInteger)
    """The same for asks that share one."""
    size: int
    """How many terms the ask has."""


class MemoryRow(SQLModel, table=True):
    """An ask that people answered, and that recall can therefore give."""

    __tablename__ = "memories"
    __table_args__ = (
        Index("memories_by_caller", "caller", "ask"),
        Index("memories_by_model", "model", "ask"),
    )

    ask: int = _column(Serial, primary_key=True, foreign_key="asks.number", ondelete="CASCADE")
    caller: int
    question: int = _column(BigInteger)
    """As in `ask_terms`."""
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


class DeliveryRow(SQLModel, table=True):
    """The outbox: an event on its way to a receiver."""

    __tablename__ = "deliveries"
    __table_args__ = (
        CheckConstraint("(status = 'pending') = (due_at IS NOT NULL)", name="pending_is_scheduled"),
        _partial("deliveries_due", "due_at", where="due_at IS NOT NULL"),
        _partial("deliveries_failed", "failed_at", where="failed_at IS NOT NULL"),
    )

    event: int = _column(
        Serial, primary_key=True, foreign_key="events.position", ondelete="CASCADE"
    )
    ask_id: str = _column(Text)
    url: str = _column(Text)
    receiver: str = _column(Text)
    status: str = _column(Text, default="pending")
    due_at: float | None = _column(Double)
    claimed_at: float | None = _column(Double)
    failed_at: float | None = _column(Double)
    claim_count: int = _claim_count()
    tries: int = 0
    """Attempts since the retry schedule last began."""
    attempts: str = _column(Text, default="[]")


class OwnerMessageRow(SQLModel, table=True):
    """The message that tells the owner of an ask, from when the ask began to wait for them."""

    __tablename__ = "owner_messages"
    __table_args__ = (
        CheckConstraint("(status = 'pending') = (due_at IS NOT NULL)", name="pending_is_due"),
        _partial("owner_messages_due", "due_at", where="due_at IS NOT NULL"),
        _partial("owner_messages_failed", "failed_at", where="failed_at IS NOT NULL"),
    )

    ask: int = _column(Serial, primary_key=True, foreign_key="asks.number", ondelete="CASCADE")
    token: str = _column(Text, unique=True)
    """Whoever has it can answer the ask. It is shown nowhere but in the message."""
    status: str = _column(Text, default="pending")
    due_at: float | None = _column(Double)
    claimed_at: float | None = _column(Double)
    failed_at: float | None = _column(Double)
    claim_count: int = 0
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
asks = metadata.tables["asks"]
ask_texts = metadata.tables["ask_texts"]
ask_terms = metadata.tables["ask_terms"]
memories = metadata.tables["memories"]
events = metadata.tables["events"]
deliveries = metadata.tables["deliveries"]
owner_messages = metadata.tables["owner_messages"]
