"""The validation of an ask, shared by every way in: HTTP, Celery, the client and files."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import httpx
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from askrelay.models import (
    AskFields,
    AskType,
    Audience,
    MinStrength,
    Model,
    OwnerRole,
    Stop,
    Voters,
)
from askrelay.probability import votes_to_reach
from askrelay.text import unicode_form, visible

LONGEST_LINE = 2000
MOST_OPTIONS = 10
MAX_BATCH = 1000
MAX_CALLBACK_HEADERS = 10
MAX_METADATA_BYTES = 16 * 1024
MAX_METADATA_DEPTH = 32
MAX_TOPIC = 100
MAX_WAIT_SECONDS = 60
THRESHOLD = 0.666
WEEK = 7 * 24 * 3600
YEAR = 365 * 24 * 3600

_TOO_DEEP = f"must not be nested more than {MAX_METADATA_DEPTH} deep"

_REPLACED = ("stop", "threshold", "min_strength")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,100}", re.ASCII)
_HEADER_VALUE = re.compile(r"[!-~]([ -~]{0,4094}[!-~])?")
_OUR_HEADERS = re.compile(
    "(webhook|content|proxy)-.*|host|user-agent|connection|keep-alive|transfer-encoding|te|trailer"
    "|upgrade|expect",
    re.IGNORECASE,
)

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _storable(text: str) -> str:
    if UNSTORABLE.search(text):
        raise ValueError("must not contain NUL or a lone surrogate")
    return text


def _not_blank(text: str) -> str:
    if not visible(text).strip():
        raise ValueError("must not be blank")
    return _storable(text)


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _check_json(value: object, depth: int) -> None:
    if depth > MAX_METADATA_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, str):
        _storable(value)
    elif isinstance(value, dict):
        _check_json([*value, *value.values()], depth)
    elif isinstance(value, list | tuple):
        for item in value:
            _check_json(item, depth + 1)


def _metadata(value: dict[str, Any]) -> dict[str, Any]:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError):
        raise ValueError("must hold only JSON values, and no NaN or Infinity") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if len(text.encode(errors="replace")) > MAX_METADATA_BYTES:
        raise ValueError(f"must be at most {MAX_METADATA_BYTES} bytes as JSON")
    _check_json(value, depth=0)
    return value


def _callback_url(text: str) -> str:
    try:
        url = httpx.URL(text)
        valid = url.scheme in ("http", "https") and url.host and "%" not in url.host
    except (httpx.InvalidURL, ValueError):
        valid = False
    if not valid or re.search(r"\s", text) or not 0 <= (url.port or 0) < 65536:
        raise ValueError("must be an http:// or https:// URL")
    return text


def without_password(url: str | None) -> str | None:
    """A user name that stands alone is left out too, since it is usually a token."""
    if not url or "@" not in url or not (parsed := httpx.URL(url)).userinfo:
        return url
    user, _, password = parsed.userinfo.partition(b":")
    return str(parsed.copy_with(userinfo=user if password else b""))


def _callback_headers(given: object) -> object:
    """No message repeats a name or a value, since a misplaced token could be either."""
    if not isinstance(given, dict) or not all(
        isinstance(v, str) for v in [*given, *given.values()]
    ):
        raise ValueError("must be an object of header names and their values as text")
    if len(given) > MAX_CALLBACK_HEADERS:
        raise ValueError(f"must have at most {MAX_CALLBACK_HEADERS} headers")
    if not all(map(_HEADER_NAME.fullmatch, given)):
        raise ValueError("has a name that a header cannot have")
    if len({name.lower() for name in given}) < len(given):
        raise ValueError("names a header twice")
    if any(map(_OUR_HEADERS.fullmatch, given)):
        raise ValueError("cannot set Webhook-*, Content-*, Host, User-Agent or a connection header")
    if not all(map(_HEADER_VALUE.fullmatch, given.values())):
        raise ValueError("values must be 1 to 4,096 ASCII characters on one line, with no padding")
    return given


def _first_fields(given: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Cap the fields that are validated: reporting a million unknown ones would be slow."""
    return itertools.islice(given.items(), 2 * len(AskFields.model_fields))


def _default_quorum(fields: dict[str, Any]) -> int:
    wanted: int = fields["min_responses"]
    return min(wanted, max(3, wanted // 2 + 1))


Folded = BeforeValidator(_folded)
Whole = BeforeValidator(_whole)
NotBlank = AfterValidator(_not_blank)
Line = Annotated[str, Field(min_length=1, max_length=LONGEST_LINE), NotBlank]
Answer = Annotated[str, Field(max_length=5000), NotBlank]


class AskRequest(AskFields):
    """An ask as a caller writes it. Only `prompt` is required, and `null` means absent."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        hide_input_in_errors=True,
        json_schema_extra={
            "examples": [
                {
                    "prompt": "A card was declined at checkout. Which message is better?",
                    "options": ["Apologise", "Just state it"],
                    "fallback": "Apologise",
                    "decide_within_seconds": 300,
                }
            ]
        },
    )

    prompt: Line = Field(description="The whole question: the people who answer see nothing else.")
    options: Annotated[list[Line], Field(min_length=2, max_length=MOST_OPTIONS)] | None = None
    type: Annotated[AskType, Folded] = Field(
        default_factory=lambda fields: "multiple_choice" if fields["options"] else "text",
        description="The crowd can give no `text` answer under 10 characters: make those options.",
    )
    voters: Annotated[Voters, Folded] = Field(
        "crowd",
        description="`crowd` posts it in public, and `team` asks the relay's own team in private."
        " On a relay with no agent id, the default is the team.",
    )
    audience: list[Annotated[Audience, Folded]] = Field(
        ["general"],
        min_length=1,
        max_length=20,
        description="It routes nothing: everybody sees one feed.",
    )
    min_responses: Annotated[int, Field(ge=1, le=50), Whole] = Field(
        5, description="How many to ask: by default five strangers, or the whole team."
    )
    timeout_seconds: Annotated[int, Field(ge=60, le=86400), Whole] = Field(
        3600, description="How long people can answer once it is posted: a minute to a day."
    )
    fallback: Answer | None = Field(
        None, description="Your own best guess; for a choice, one of the options."
    )
    decide_within_seconds: Annotated[int, Field(ge=1, le=WEEK), Whole] | None = Field(
        None, description="Settle by then, counted from acceptance, with the fallback if need be."
    )
    stop: Annotated[Stop, Folded] = Field(
        "consensus", description="When to settle before all answers are in."
    )
    threshold: float = Field(
        THRESHOLD, gt=0.5, le=1, allow_inf_nan=False, description="The share that counts as strong."
    )
    quorum: Annotated[int, Field(ge=1, le=50), Whole] = Field(
        default_factory=_default_quorum,
        description="Votes that must be in for an early consensus, or for the team, that decide.",
    )
    min_strength: Annotated[MinStrength, Folded] = Field(
        "weak", description="The least strength that overrides the fallback."
    )
    callback_url: Annotated[str, Field(max_length=2000), AfterValidator(_callback_url)] | None = (
        Field(None, description="A local or private address needs `ASKRELAY_CALLBACK_ALLOW`.")
    )
    metadata: Annotated[dict[str, Any], AfterValidator(_metadata)] | None = Field(
        None, description="Echoed back to you, and never sent to the service."
    )
    idempotency_key: Annotated[str, Field(max_length=255), NotBlank] | None = None
    min_probability: Annotated[float, Field(gt=0.5, le=0.99, allow_inf_nan=False)] | None = Field(
        None, description="For a choice: how sure the crowd must be. 0.9 suits nine responses."
    )
    reuse_within_seconds: Annotated[int, Field(ge=0, le=YEAR), Whole] | None = Field(
        None, description="Share an equal question of yours that is this recent. 0 asks anew."
    )
    ask_owner_seconds: Annotated[int, Field(ge=1, le=WEEK), Whole] | None = Field(
        None, description="How long to wait for the owner's answer, once they are asked."
    )
    owner_role: Annotated[OwnerRole, Folded] = Field(
        "backup",
        description="The owner is asked if the crowd cannot decide (`backup`), after the crowd has"
        " advised (`final`), or alone, with nothing posted (`only`).",
    )
    mask: bool = Field(True, description="Remove secrets and personal data before posting.")
    topic: Annotated[str, Field(max_length=MAX_TOPIC), NotBlank] | None = Field(
        None, description="What to file it under, for recall. It is never posted."
    )
    callback_headers: Annotated[dict[str, str], BeforeValidator(_callback_headers)] | None = Field(
        None, repr=False, description="Sent with its webhooks, and never shown again."
    )
    runoff_of: SkipJsonSchema[None] = None
    suggested_by: SkipJsonSchema[None] = None

    @model_validator(mode="before")
    @classmethod
    def _null_means_absent(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in _first_fields(given) if v is not None or k not in cls.model_fields}

    @field_validator("options")
    @classmethod
    def _distinct(cls, options: list[str]) -> list[str]:
        if len({unicode_form("NFC", option.strip()) for option in options}) < len(options):
            raise ValueError("must be distinct")
        return options

    @field_validator("type")
    @classmethod
    def _fits_options(cls, kind: AskType, info: ValidationInfo) -> AskType:
        if "options" in info.data and (kind == "text") == bool(info.data["options"]):
            raise ValueError("text takes no options, and multiple_choice needs 2 to 10 options")
        return kind

    @field_validator("fallback")
    @classmethod
    def _among_options(cls, fallback: str, info: ValidationInfo) -> str:
        if info.data.get("options") and fallback not in info.data["options"]:
            raise ValueError("must be one of the options, spelled the same way")
        return fallback

    @field_validator("quorum")
    @classmethod
    def _reachable(cls, quorum: int, info: ValidationInfo) -> int:
        # Only the relay knows the team's size.
        if info.data.get("voters") != "team" and quorum > info.data.get("min_responses", quorum):
            wanted = info.data["min_responses"]
            raise ValueError(f"must be at most min_responses ({wanted}), unless voters is team")
        return quorum

    @field_validator("min_probability")
    @classmethod
    def _within_reach(cls, wanted: float, info: ValidationInfo) -> float:
        ask = info.data
        if not {"options", "min_responses"} <= ask.keys():
            return wanted
        if ask.get("voters") == "team":
            raise ValueError("is only for the crowd: give the team a quorum")
        if not ask["options"]:
            raise ValueError("is only for an ask with options")
        usual = {name: cls.model_fields[name].default for name in _REPLACED}
        usual["quorum"] = _default_quorum(ask)
        if changed := [name for name, value in usual.items() if ask.get(name, value) != value]:
            raise ValueError(f"replaces {' and '.join(changed)}: give one or the other")
        if (needed := votes_to_reach(wanted, len(ask["options"]))) > ask["min_responses"]:
            raise ValueError(f"is out of reach even if all agree: it takes min_responses {needed}")
        return wanted

    @field_validator("ask_owner_seconds")
    @classmethod
    def _leaves_the_crowd_time(cls, seconds: int, info: ValidationInfo) -> int:
        if (whole := info.data.get("decide_within_seconds")) and seconds >= whole:
            raise ValueError(f"must be less than decide_within_seconds ({whole})")
        return seconds

    @field_validator("owner_role")
    @classmethod
    def _gives_the_owner_time(cls, role: OwnerRole, info: ValidationInfo) -> OwnerRole:
        if role != "backup" and info.data.get("ask_owner_seconds", "refused already") is None:
            raise ValueError("needs ask_owner_seconds")
        return role

    @field_validator("callback_headers")
    @classmethod
    def _have_a_receiver(cls, headers: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if headers and info.data.get("callback_url", "refused already") is None:
            raise ValueError("need a callback_url")
        return headers


class RunoffRequest(AskRequest):
    """These default to the first ask's: the prompt, fallback, voters, audience, the owner's part,
    topic, metadata, mask and callback."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"without": ["No idea"]}]})

    prompt: Line | None = None  # type: ignore[assignment]
    options: SkipJsonSchema[None] = None
    type: SkipJsonSchema[None] = None  # type: ignore[assignment]
    fallback: Line | None = None
    only: Annotated[list[Answer], Field(min_length=1, max_length=100)] | None = Field(
        None, description="The responses to vote on, in full. By default, those in at settling."
    )
    without: list[Annotated[str, Field(max_length=5000)]] = Field(
        [], max_length=100, description="Responses to leave out, in full."
    )

    @classmethod
    def _within_reach(cls, wanted: float, info: ValidationInfo) -> float:
        """That is checked once the options are known."""
        return wanted


class ResolveRequest(Model):
    """The owner's answer to an ask, or a member's vote."""

    model_config = ConfigDict(strict=True, extra="forbid", hide_input_in_errors=True)

    answer: Answer = Field(description="For a choice, one of the options.")
    note: Annotated[str, Field(max_length=2000), AfterValidator(_storable)] | None = None


class BatchRequest(Model):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    asks: list[AskRequest] = Field(max_length=MAX_BATCH)

    @model_validator(mode="before")
    @classmethod
    def _bounded(cls, given: object) -> object:
        return dict(_first_fields(given)) if isinstance(given, dict) else given


class Problem(Model):
    """One thing wrong with an input. `field` is a path such as `asks[2].options[0]`."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


def problems(error: ValidationError, wording: Mapping[str, str] | None = None) -> list[Problem]:
    """Say what is wrong, field by field, without repeating the values that were sent.

    `wording` replaces Pydantic's messages, by error type.
    """
    found, templates = [], {**_MESSAGES, **(wording or {})}
    for item in error.errors(include_input=False, include_url=False):
        if item["type"] == "default_factory_not_called":
            continue
        path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in item["loc"])
        message = templates.get(item["type"], "").format_map(item.get("ctx", {})) or item["msg"]
        found.append(
            Problem(field=UNSTORABLE.sub("\ufffd", path[1:200]) or "body", message=message)
        )
    return found


_MESSAGES = {
    "extra_forbidden": "is not a known field",
    "missing": "is required",
    "model_type": "must be a JSON object",
    "none_required": "is set by the relay",
    "too_long": "must have at most {max_length} items",
    "too_short": "must have {min_length} or more items",
    "string_unicode": "must not contain NUL or a lone surrogate",
    "value_error": "{error}",
}
