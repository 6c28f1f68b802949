"""A call's time limit, when the whole process stands still as a sleeping laptop's does."""

import asyncio
import time

import httpx
import uvloop

from tests.harness import Hold
from worker.outbound import Http

SECONDS = 2


def test_a_reply_that_came_during_a_sleep_is_read(receiver):
    hold, http = Hold(), Http()
    receiver.reply(hold)

    async def call():
        deadline = asyncio.get_running_loop().time() + SECONDS
        request = httpx.Request("POST", receiver.url)
        reply = asyncio.create_task(http.exchange(request, deadline=deadline, max_bytes=10))
        while not (hold.held or reply.done()):
            # Blocking, so that a slow machine cannot use up the limit before the sleep.
            time.sleep(0.01)
            await asyncio.sleep(0)
        hold.release()
        time.sleep(SECONDS + 0.1)
        return await reply

    reply = uvloop.run(call())
    assert (reply.status, reply.error) == (200, None)
