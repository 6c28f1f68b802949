"""Ask several things, do other work, take each verdict as it comes, and drop the stale ones."""

import asyncio

from askrelay import AsyncClient, NotSettled

SUBJECTS = ["Your order is on its way", "We miss you!", "ACTION REQUIRED: your receipt"]


async def main() -> None:
    async with AsyncClient() as relay:
        asks = await relay.ask_many(
            {
                "prompt": f'A shop emails you with the subject "{subject}". Does it feel pushy?',
                "options": ["Yes", "No"],
                "fallback": "Yes",
                "metadata": {"subject": subject},
            }
            for subject in SUBJECTS
        )
        print("Asked; doing other work")
        try:
            async for ask in relay.as_settled(asks, timeout=1800):
                print(f"{ask.metadata['subject']}: {ask.latest.answer}")
        except NotSettled as stale:
            for ask in stale.asks:
                await relay.cancel(ask)


asyncio.run(main())
