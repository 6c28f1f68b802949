"""The texts in `private_texts.txt`, and texts that are made to be slow to screen."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

HOSTILE = (  # noqa: SIM905
    "tel 0 0 0 |tel 0 0 0 0 0 0 0 0 |+1 |1 |0|01 |+1 1 1 1 1 1 1 1 1 1 1 1 |111 111 1111 |DE89 |"
    "4111 |SSN A1 |call me at at |ref 111-11-1111, |password is |password for a |secret=|key=a|"
    'token="|pwd:1 |mysql |%41|é\u200b|-eyJ|sk-ant-|xoxb-|aws|?sig=|://a:|://a:b/|a@|a.|a(at)a.|'
    "-----BEGIN PRIVATE KEY-----|-----BEGIN PRIVATE KEY-----a: "
).split("|")
"""Each is repeated to the length of a text."""


def examples() -> Iterator[tuple[str, str, str]]:
    """Each text's kind, the text, and what strangers should read of it."""
    kind = ""
    for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            kind = line.strip("[]")
        elif line and kind:
            line = re.sub(r"\\N\{(.+?)\}", lambda name: unicodedata.lookup(name[1]), line)
            yield kind, re.sub("[⟦⟧]", "", line), re.sub("⟦.*?⟧", "[removed]", line)
