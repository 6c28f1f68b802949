"""A relay's real Flower, and reading its tasks back."""

from ast import literal_eval

import httpx

from tests.harness.ports import free_port


def start_flower(relay, auth=None):
    """Returns the process, and a client for it."""
    port = free_port()
    process = relay.process("flower", "--port", port)
    process.start()
    process.wait_until(lambda: process.logged("Flower is at"))
    url = f"http://127.0.0.1:{port}"
    return process, httpx.Client(base_url=url, auth=auth, timeout=60, trust_env=False)


def finished_tasks(flower, search=None):
    """In the order in which they started, with `ids` and `outcomes` decoded."""
    query = {"state": "SUCCESS"} | ({"search": search} if search else {})
    tasks = list(flower.get("/api/tasks", params=query).json().values())
    for task in tasks:
        (named,) = literal_eval(task["args"])
        task["ids"] = [named] if isinstance(named, str) else named
        task["outcomes"] = literal_eval(task["result"])
    return sorted(tasks, key=lambda task: task["started"])
