"""Settings, from the environment or `.env`."""

import base64
import ipaddress
import math
import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from askrelay.request import YEAR, problems
from askrelay.settings import asking_for_the_sandbox
from worker.asks.timing import Timing
from worker.errors import SetupError
from worker.limits import window
from worker.limits.limiter import Limits, Rate
from worker.messages.tries import Recipient
from worker.privacy.masking import PersonalData
from worker.webhooks.addresses import AllowList

LIVE_SERVICE = "https://api.ask-a-human.com"
LIVE_APP = "https://app.ask-a-human.com"

_FOR_LIBRARIES = re.compile(r"(?i:(https?|all|no)_proxy)|(SSL_CERT_|PG|FLOWER_|HF_)\w+")


def _items(text: object) -> list[str]:
    return [item.strip() for item in str(text).split(",") if item.strip()]


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _schedule(text: object) -> tuple[float, ...]:
    seconds = tuple(map(_number, _items(text)))
    if not seconds or not all(0 < each <= YEAR for each in seconds):
        raise ValueError("must be positive numbers of seconds, separated by commas, as in 30,45,67")
    return seconds


def _schedule_or_off(text: object) -> tuple[float, ...]:
    return () if _number(str(text)) == 0 else _schedule(text)


def _rate(text: object) -> Rate | None:
    count, _, seconds = (part.strip() for part in str(text).partition("/"))
    if count == "0":
        return None
    if not count.isdecimal() or not int(count) or not 0 < _number(seconds) <= YEAR:
        raise ValueError("must be count/seconds, as in 60/3600, or 0 for no limit")
    return Rate(int(count), float(seconds))


def _secrets(text: object) -> tuple[str, ...]:
    secrets = tuple(_items(text))
    for secret in secrets:
        try:
            key = base64.b64decode(secret.removeprefix("whsec_").rstrip("=") + "==")
        except ValueError:
            key = b""
        if not re.fullmatch(r"whsec_[A-Za-z0-9+/]+=*", secret) or len(key) < 16:
            raise ValueError("must be whsec_ followed by at least 16 random bytes in base64")
    return secrets


def _apprise_urls(text: object) -> tuple[str, ...]:
    """One URL may hold commas of its own, so a new one begins only at a scheme."""
    urls = re.split(r"[\s,]+(?=[\w+.-]+://)", str(text).strip(", \t\r\n"))
    return tuple(dict.fromkeys(filter(None, urls)))


def _allow_list(text: object) -> AllowList:
    networks, names = [], set()
    for item in _items(text):
        if re.fullmatch(r"([\w-]+\.)*[\w-]*[A-Za-z][\w-]*\.?", item):
            names.add(item.lower().rstrip("."))
        else:
            networks.append(ipaddress.ip_network(item, strict=False))
    return AllowList(tuple(networks), frozenset(names))


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not url.isprintable():
            raise ValueError(f"must be a {' or '.join(f'{s}://' for s in schemes)} URL")
        return url.rstrip("/")

    return AfterValidator(check)


def _no_query(url: str) -> str:
    if re.search("[?#]", url):
        raise ValueError("must not have a ? or a #, since paths are added to its end")
    return url


def _base_url(url: str) -> str:
    if not re.fullmatch(r"\w+://[^/?#@\s]+(/[\w~-][\w.~-]*)*", url, re.ASCII):
        raise ValueError("must be only a host and a plain path, as in https://example.com/relay")
    if urlsplit(url).path == "/v1":
        raise ValueError("cannot have the path /v1, which is the API's own")
    return url


def _database_url(url: str) -> str:
    url = re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url)
    if not re.match(r"postgresql\+psycopg://|sqlite:///(?!:memory:).", url):
        raise ValueError("must be a postgres:// URL, or sqlite:/// and the path of a file")
    return url


def check_agent_id(agent_id: str) -> str:
    if not re.fullmatch(r"[!-~]{1,200}", agent_id):
        raise ValueError("must be up to 200 ASCII characters, with no spaces")
    if re.search("ar[km]_[0-9a-f]{40}|whsec_", agent_id):
        raise ValueError("is sent to the service, so it must not be a key or secret of this relay")
    return agent_id


def local_url(host: str, port: int) -> str:
    """The URL at which this machine reaches a server that listens there."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


Lower = BeforeValidator(lambda text: text and text.strip().lower())
Schedule = Annotated[tuple[float, ...], PlainValidator(_schedule)]
ScheduleOrOff = Annotated[tuple[float, ...], PlainValidator(_schedule_or_off)]
RateOrOff = Annotated[Rate | None, PlainValidator(_rate)]
Count = Annotated[int, Field(ge=0)]
AgentId = Annotated[str, AfterValidator(check_agent_id)]
Secrets = Annotated[tuple[str, ...], PlainValidator(_secrets)]
DatabaseUrl = Annotated[str, AfterValidator(_database_url)]
ServiceUrl = Annotated[str, _url("http", "https"), AfterValidator(_no_query)]
AppriseUrls = Annotated[tuple[str, ...], PlainValidator(_apprise_urls)]


class Settings(BaseSettings):
    """A setting is named ASKRELAY_ and then its field's name, unless it has an alias."""

    model_config = SettingsConfigDict(
        alias_generator=lambda name: f"ASKRELAY_{name.upper()}",
        enable_decoding=False,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        str_strip_whitespace=True,
        validate_default=False,
    )

    agent_id: AgentId | None = Field(None, alias="ASK_A_HUMAN_AGENT_ID")
    service_url: ServiceUrl = LIVE_SERVICE
    answer_url: ServiceUrl | None = None
    sandbox: bool = False
    database_url: DatabaseUrl | None = Field(None, alias="DATABASE_URL")
    redis_url: Annotated[str, _url("redis", "rediss")] | None = Field(None, alias="REDIS_URL")
    redis_options: str = ""
    data_dir: Path = user_data_path("askrelay")
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=1, le=65535)] = Field(8750, alias="PORT")
    public_url: Annotated[str, _url("http", "https"), AfterValidator(_base_url)] | None = None

    poll_schedule: Schedule = (30, 45, 67, 100, 150)
    late_schedule: ScheduleOrOff = (300, 900, 3600, 10800, 28800, 43200)
    eager_reads: bool = True
    submit_limit: RateOrOff = Rate(60, 3600)
    read_limit: RateOrOff = Rate(600, 3600)
    max_open: Count = 100
    max_undecided: Count = window.DEFAULT_SIZE
    submits_at_once: Annotated[int, Field(ge=1)] | None = None
    lease_seconds: Annotated[float, Field(ge=3, le=600)] = 8
    call_seconds: Annotated[float, Field(gt=0, le=600)] = 20
    max_queued: Count = 250_000
    max_waiting: Count = 5000
    reuse_seconds: Annotated[int, Field(ge=0, le=YEAR)] = 0
    personal_data: Annotated[PersonalData, Lower] = None
    recall_model: str | None = None
    shared_recall: bool = False

    webhook_secrets: Secrets = Field((), alias="ASKRELAY_WEBHOOK_SECRET")
    webhook_retry_schedule: ScheduleOrOff = (5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400)
    callback_allow: Annotated[AllowList, PlainValidator(_allow_list)] = AllowList()
    owner_notify: AppriseUrls = ()
    team_notify: AppriseUrls = ()

    retention_days: Annotated[float, Field(ge=0, le=36500)] = 0
    flower_auth: Annotated[str, Field(pattern=r"^[^:,]+:[^,]+$")] | None = None
    log_format: Annotated[Literal["text", "json"], Lower] = "text"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Lower] = "info"

    @property
    def timing(self) -> Timing:
        return Timing(self.poll_schedule, self.late_schedule, self.lease_seconds, self.eager_reads)

    @property
    def notify(self) -> dict[Recipient, tuple[str, tuple[str, ...]]]:
        """Each recipient's setting, by its name and with its URLs."""
        return {
            "owner": ("ASKRELAY_OWNER_NOTIFY", self.owner_notify),
            "team": ("ASKRELAY_TEAM_NOTIFY", self.team_notify),
        }

    @property
    def shutdown_seconds(self) -> float:
        """Long enough for a call that has just begun to end and be recorded."""
        return self.call_seconds + 3

    @property
    def limits(self) -> Limits:
        window_on = self.max_open or "max_undecided" in self.model_fields_set
        size = self.max_undecided if window_on else 0
        return Limits(self.submit_limit, self.read_limit, self.max_open, self.submits_at_once, size)

    @property
    def base_url(self) -> str:
        """What a link that leaves the relay begins with. It has no slash at its end."""
        return self.public_url or local_url(self.host, self.port)

    @property
    def path_prefix(self) -> str:
        """What a link or a redirect within the relay begins with: "" or as in "/relay"."""
        return urlsplit(self.base_url).path

    @property
    def app_url(self) -> str | None:
        """Where people answer. Unless it is set, that is known only for live and a sandbox."""
        if self.answer_url or self.sandbox:
            return self.answer_url or self.service_url
        return LIVE_APP if self.service_url == LIVE_SERVICE else None

    @property
    def default_file(self) -> Path:
        """The SQLite file that is used when `DATABASE_URL` is not set."""
        return self.data_dir.expanduser() / ("sandbox.db" if self.sandbox else "askrelay.db")

    def but(self, **changes: object) -> "Settings":
        return self.model_copy(update=changes)

    def unless_set(self, **defaults: object) -> "Settings":
        return self.but(**{k: v for k, v in defaults.items() if k not in self.model_fields_set})

    def __repr_args__(self) -> list[tuple[str, object]]:
        """Nothing: half of these are credentials."""
        return []


def _export_for_libraries(in_file: dict[str, str | None]) -> None:
    """These look only in the environment, which wins over `.env` in either letter case."""
    already_set = {name.upper() for name, value in os.environ.items() if value}
    for name, value in in_file.items():
        if value and _FOR_LIBRARIES.fullmatch(name) and name.upper() not in already_set:
            os.environ[name] = value
    if trusted := os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        # Apprise sends with `requests`, which has its own name for these.
        os.environ.setdefault("REQUESTS_CA_BUNDLE", trusted)


def _misspelt(given: dict[str, str | None]) -> list[str]:
    """A typo would quietly leave the default in force, and the default is the live service."""
    known = {str(field.validation_alias) for field in Settings.model_fields.values()}
    meant = dict.fromkeys(asking_for_the_sandbox(given), ("ASKRELAY_SANDBOX",))
    return [
        f"{name} is not a setting: did you mean {near[0]}?"
        for name in sorted(given)
        if name.upper().startswith("ASK") and name.upper() not in known
        if (near := meant.get(name) or get_close_matches(name.upper(), known, cutoff=0.9))
    ]


def load_settings() -> Settings:
    try:
        in_file = dotenv_values(".env", encoding="utf-8-sig")
        if typos := _misspelt({**in_file, **os.environ}):
            raise SetupError(typos[0])
        _export_for_libraries(in_file)
        return Settings()
    except ValidationError as error:
        raise SetupError(str(problems(error)[0])) from None
    except (OSError, UnicodeDecodeError) as error:
        raise SetupError(f".env cannot be read as UTF-8 text: {error}") from None
