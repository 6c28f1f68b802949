"""Whether a broker can carry tasks, and if not, why."""

from typing import Any

from kombu import Connection


def check_usable(connection: Connection) -> None:
    """Raise unless the broker can carry tasks. A read-only, full or clustered Redis connects."""
    with connection.clone() as trial:
        trial.ensure_connection(max_retries=0)
        channel: Any = trial.default_channel
        if trial.transport.driver_type == "redis":
            # A write that needs memory and spans two keys, yet changes nothing: neither exists.
            channel.client.rpoplpush("askrelay.check.from", "askrelay.check.to")


def cause_of(error: Exception) -> str:
    if type(error).__name__.startswith(("Cluster", "Moved")):
        return "it is a cluster, and Celery needs a single server"
    return str(error).rpartition("of pipeline caused error: ")[2].rstrip(".")
