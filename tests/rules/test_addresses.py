"""Classification only: nothing here opens a connection."""

from ipaddress import ip_address, ip_network

import pytest

from worker.webhooks.addresses import LOOPBACK, AllowList, is_public
from worker.webhooks.receivers import refusal_without_look_up

NOT_PUBLIC = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 192.0.0.8
    198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::10.0.0.1
    ::ffff:127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "64:ff9b::93.184.215.14"])
def test_public(address):
    assert is_public(ip_address(address))


def test_the_list_allows_by_network_or_by_name():
    allow = AllowList((ip_network("10.0.0.0/8"),), frozenset({"hooks.internal"}))
    assert allow.permits("any.example", ip_address("::ffff:10.0.0.1"))
    assert allow.permits("Hooks.Internal.", ip_address("192.168.0.1"))
    assert not allow.permits("other.internal", ip_address("192.168.0.1"))


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "a.LOCALHOST.", "2130706433", "0x7f.1", "[::ffff:7f00:1]"]
)
def test_every_spelling_of_loopback_is_known_at_the_door(host):
    assert "ASKRELAY_CALLBACK_ALLOW" in refusal_without_look_up(f"http://{host}/", AllowList())
    assert refusal_without_look_up(f"http://{host}/", LOOPBACK) is None
