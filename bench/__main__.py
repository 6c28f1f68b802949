"""Measure askrelay on loopback, beside its peers, and print one table."""

import argparse
import signal
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path

from bench.lab import Lab
from bench.report import Row, Unmeasured, environment, table
from tests.harness import MissingProgram

SECTIONS = {
    "lag": "how soon a deciding answer is seen within the read limit (simulated)",
    "feed": "how many asks the same volunteers decide, with the window and without (simulated)",
    "votes": "real crowd votes replayed through the stop rules",
    "sure": "what `probability` is worth on real opinions, and what `min_probability` buys",
    "masking": "made-up tokens that are caught, and false alarms in real prose and code",
    "cost": "CPU per ask and asks per second, beside Celery, DBOS and Procrastinate",
    "statements": "the SQL statements that a lone ask takes",
    "webhook": "from the read or the team's vote that decides to the webhook",
    "enqueue": "asks accepted per second over HTTP, and how quickly",
    "growth": "memory and query times from a thousand stored asks to a million",
    "recall": "recall, search and the report among 100,000 asks",
    "meaning": "recall by words beside recall by words and meaning, on model-written queries",
    "idle": "CPU with nothing to do",
    "waiters": "waking a thousand waiting callers",
    "memory": "peak memory under the largest batches, exports and stalled uploads",
    "agents": "what a thousand agent ids at their limit cost everybody else",
    "neighbours": "how late one caller's deadlines are while another shares at the limits",
}


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:11}{what}" for name, what in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("sections", nargs="*", metavar="SECTION", help="default: all")
    option("--quick", action="store_true", help="small sizes: shows that it works, not how fast")
    option("--arrival", choices=["single", "batch"], help="cost: only asks that arrive this way")
    option("--asks", type=positive, metavar="N", help="cost: asks in each measure")
    option("--workers", type=positive, default=2, metavar="N", help="cost: processes (default 2)")
    option("--only", action="append", metavar="NAME", help="cost: this contender; may be repeated")
    option("--answers", type=Path, metavar="CSV", help="votes: columns question, answer")
    option("--truth", type=Path, metavar="CSV", help="votes: columns question, truth")
    option("--opinions", type=Path, metavar="JSONL", help='sure: lines like {"counts": [12, 30]}')
    options = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"no section is named {unknown[0]!r}: choose from {', '.join(SECTIONS)}")
    if bool(options.answers) != bool(options.truth):
        parser.error("--answers and --truth go together")
    return options


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main(arguments: list[str] | None = None) -> int:
    """The run fails if a section could not be measured."""
    options = parse(arguments)
    rows: list[Row] = []
    failed = False
    for name in options.sections or SECTIONS:
        began = time.monotonic()
        try:
            with Lab(options) as lab:
                for row in import_module(f"bench.sections.{name}").run(lab):
                    print(f"{name}: {row.measure}: {row.figure}", file=sys.stderr)
                    rows.append(row)
        except Exception as error:
            failed = True
            rows.append(Row(name, f"FAILED: {explain(error)}"))
        print(f"{name}: took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(f"\n{table(rows)}\n\n{environment()}")
    if options.quick:
        print("These are the --quick sizes, too small to show how fast it is.")
    return int(failed)


def explain(error: Exception) -> str:
    if isinstance(error, MissingProgram):
        return f"{error} is not installed"
    if not isinstance(error, Unmeasured):
        traceback.print_exc()
    return (str(error) or repr(error)).splitlines()[0]


if __name__ == "__main__":
    # So that the servers are stopped on SIGTERM too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
