"""From `REDIS_URL` and its options to what Celery connects with."""

import ssl
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qsl, quote, urlsplit

from worker.errors import SetupError
from worker.settings import Settings

_TLS_OPTIONS = {
    f"ssl_{name}"
    for name in (
        *("ca_certs", "ca_data", "ca_path", "cert_reqs", "check_hostname", "ciphers"),
        *("certfile", "keyfile", "password"),
    )
}


@dataclass(frozen=True, repr=False)
class RedisAddress:
    url: str
    """Always redis://, and with no query."""
    tls: dict[str, object] | None
    unused: list[str]
    """The names of the options that have no effect."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        url = urlsplit(settings.redis_url or "")
        options = dict(parse_qsl(f"{url.query}&{settings.redis_options.removeprefix('?')}"))
        in_path = url.path.strip("/")
        db = options.pop("db", in_path or "0")
        if not db.isdecimal() or int(in_path or db) != int(db):
            raise SetupError("REDIS_URL: must name one database, by its number, as in /3 or ?db=3")
        if "@" not in url.netloc and "password" in options:
            user, password = (quote(options.pop(k, ""), safe="") for k in ("username", "password"))
            url = url._replace(netloc=f"{user}:{password}@{url.netloc}")
        tls = None
        if url.scheme == "rediss":
            tls = _verified({name: options.pop(name) for name in _TLS_OPTIONS & options.keys()})
        return cls(f"redis://{url.netloc}/{db}", tls, sorted(options))


def _verified(given: dict[str, str]) -> dict[str, object]:
    """Verify the certificate and the host name, unless told `ssl_cert_reqs=none`."""
    verify = given.get("ssl_cert_reqs", "").lower() not in ("none", "cert_none")
    return given | {
        "ssl_cert_reqs": ssl.CERT_REQUIRED if verify else ssl.CERT_NONE,
        "ssl_check_hostname": verify and given.get("ssl_check_hostname", "").lower() != "false",
    }
