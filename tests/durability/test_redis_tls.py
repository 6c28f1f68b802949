"""`rediss://`. Only a `send_task` message shows that Redis is in use: the rest works without it."""

import pytest

from tests.durability.helpers import fields, send_task
from tests.harness import Authority, Redis, Relay


@pytest.fixture(scope="module")
def redis():
    with Redis(tls=True, password="s3cret") as server:
        yield server


def test_a_server_is_used_if_the_given_ca_vouches_for_it(service, redis, start):
    url = f"{redis.url}?ssl_ca_certs={redis.ca_file}"
    relay = start(Relay(service, REDIS_URL=url))
    assert relay.opened(send_task(f"{url}&ssl_cert_reqs=required", fields(service)))


@pytest.mark.parametrize("another_ca", [False, True], ids=["no CA", "another CA"])
def test_an_unverified_server_is_refused(another_ca, service, redis, request, tmp_path):
    query = f"?ssl_ca_certs={Authority(tmp_path).ca_file}" if another_ca else ""
    relay = Relay(service, REDIS_URL=redis.url + query, may_degrade=True)
    request.addfinalizer(relay.close)
    relay.server.start()
    relay.server.wait_until(lambda: relay.server.logged("CERTIFICATE_VERIFY_FAILED"))
    assert not relay.server.logged("worker ready")
    assert "s3cret" not in relay.log
