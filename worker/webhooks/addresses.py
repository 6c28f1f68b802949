"""Which addresses a webhook may be sent to."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` passes parts of these on some of the Python versions that we support.
_SPECIAL = tuple(map(ip_network, ["192.0.0.0/24", "192.88.99.0/24", "2002::/16", "3fff::/20"]))


@dataclass(frozen=True)
class AllowList:
    """The non-public networks and host names that callbacks may reach."""

    networks: tuple[Network, ...] = ()
    names: frozenset[str] = frozenset()
    local_only: bool = False
    """It holds only for asks whose request came straight from this machine."""

    def for_ask(self, local: bool | None) -> "AllowList":
        """`local` is None for an ask that was stored before that was recorded."""
        return AllowList() if self.local_only and local is False else self

    def permits(self, host: str, address: Address) -> bool:
        """May we connect to `address`, which `host` resolved to?"""
        address = _unwrapped(address)
        return (
            is_public(address)
            or host.lower().rstrip(".") in self.names
            or any(address in network for network in self.networks)
        )


LOOPBACK = AllowList((ip_network("127.0.0.0/8"), ip_network("::1/128")), local_only=True)


def is_public(address: Address) -> bool:
    address = _unwrapped(address)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    special = address.is_multicast or any(address in network for network in _SPECIAL)
    return address.is_global and not special


def is_loopback(host: str) -> bool:
    try:
        return _unwrapped(ip_address(host)).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(host: str) -> str:
    return f"{host} is not a public address; to allow it, list it in ASKRELAY_CALLBACK_ALLOW"


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 one only carries, since that is where packets end up."""
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address
