import json
import subprocess

import pytest

from tests.harness import ASKRELAY, Relay, clean_env


def test_a_request_field_gives_its_default_in_words_only(api):
    fields = api.get("/openapi.json").json()["components"]["schemas"]["AskRequest"]["properties"]
    assert not any("default" in field for field in fields.values())
    assert fields["min_responses"]["description"].endswith("The default is 5.")


@pytest.mark.slow
def test_generated_requests_find_no_server_error(start, service, postgres, redis, tmp_path):
    # No worker runs, so no generated callback URL is ever called.
    relay = start(Relay.split(service, postgres, redis, workers=0))
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
    key = json.loads(relay.run("keys", "create", "fuzz", "--json").stdout)["key"]
    relay.http.headers["Authorization"] = f"Bearer {key}"
    run = subprocess.run(
        [
            ASKRELAY.with_name("schemathesis"),
            *("run", f"{relay.url}/openapi.json", "--seed=1", "--max-examples=10"),
            f"--header=Authorization: Bearer {key}",
            *("--checks=not_a_server_error,response_schema_conformance", "--no-color"),
            *("--phases=examples,fuzzing", "--suppress-health-check=all"),
        ],
        cwd=tmp_path,
        env=clean_env(tmp_path),
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-6000:]
    assert relay.http.get("/v1/asks").json()["asks"]
