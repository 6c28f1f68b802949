"""From `REDIS_URL` and its options to what Celery connects with."""

import logging
import ssl
from urllib.parse import parse_qsl, quote, urlsplit

from worker.errors import SetupError
from worker.settings import Settings

log = logging.getLogger(__name__)

_TLS_OPTIONS = "ca_certs ca_data ca_path cert_reqs check_hostname ciphers certfile keyfile password"


def redis_address(settings: Settings) -> dict[str, object]:
    """Celery's settings for it. The URL is always redis://, and has no query."""
    url = urlsplit(settings.redis_url or "")
    options = dict(parse_qsl(f"{url.query}&{settings.redis_options.removeprefix('?')}"))
    in_path = url.path.strip("/")
    db = options.pop("db", in_path or "0")
    if not f"{db}{in_path}".isdecimal() or int(in_path or db) != int(db):
        raise SetupError("REDIS_URL: must name one database, by its number, as in /3 or ?db=3")
    if "@" not in url.netloc and "password" in options:
        user, password = (quote(options.pop(k, ""), safe="") for k in ("username", "password"))
        url = url._replace(netloc=f"{user}:{password}@{url.netloc}")
    secure = url.scheme == "rediss"
    known = {f"ssl_{name}" for name in _TLS_OPTIONS.split() if secure}
    tls = {name: options.pop(name) for name in known & options.keys()}
    if options:
        log.warning("REDIS_URL: these options have no effect: %s", ", ".join(sorted(options)))
    return {"broker_url": f"redis://{url.netloc}/{db}", "broker_use_ssl": secure and _verified(tls)}


def _verified(given: dict[str, str]) -> dict[str, object]:
    """Verify the certificate and the host name, unless told `ssl_cert_reqs=none`."""
    verify = given.get("ssl_cert_reqs", "").lower() not in ("none", "cert_none")
    return given | {
        "ssl_cert_reqs": ssl.CERT_REQUIRED if verify else ssl.CERT_NONE,
        "ssl_check_hostname": verify and given.get("ssl_check_hostname", "").lower() != "false",
    }
