"""Wait up to five minutes for people's answer, and otherwise use your own."""

from askrelay import Client

with Client() as relay:
    result = relay.decide(
        "A button in a photo app erases a picture for good. Which label is clearer?",
        ["Remove", "Delete forever"],
        fallback="Remove",
        min_probability=0.9,
        within=300,
        on_error="fallback",
    )
print(f"{result.answer!r}, from the {result.source}")
