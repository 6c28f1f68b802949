"""The loopback callbacks that `up` allows by default are not for callers behind a proxy."""

import pytest

from worker.webhooks.addresses import LOOPBACK


@pytest.mark.parametrize(("proxy", "status"), [({}, 202), ({"X-Forwarded-For": "127.0.0.2"}, 422)])
def test_only_a_request_straight_from_this_machine_may_name_one(api, proxy, status):
    relay = api.context.relay
    relay.settings = relay.settings.but(callback_allow=LOOPBACK)
    ask = {"prompt": "Which?", "callback_url": "http://localhost:9000"}
    reply = api.post("/v1/asks", json=ask, headers=api.key("agent") | proxy)
    assert reply.status_code == status
    assert ("ASKRELAY_CALLBACK_ALLOW" in reply.text) == bool(proxy)
