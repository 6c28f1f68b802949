"""Wait up to five minutes for people's answer, and otherwise use your own."""

from askrelay import Client

with Client() as relay:
    result = relay.decide(
        "A button in a photo app erases a picture for good. Which label is clearer?",
        ["Remove", "Delete forever"],
        fallback="Remove",
        within=300,
    )
print(f"{result.answer!r}, from the {result.source}")
