"""`askrelay up` as a child process that sees none of the user's settings or data."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from worker.db import schema
from worker.db.database import Database
from worker.errors import SetupError
from worker.ops.server import listen_on
from worker.team import members

TEAM = "support", "finance", "sales"
INHERITED = ("HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "PYTHONUSERBASE", "TMPDIR")
QUICK = {
    "ASKRELAY_POLL_SCHEDULE": "0.3",
    "ASKRELAY_LATE_SCHEDULE": ",".join(["0.3"] * 400),
    "ASKRELAY_READ_LIMIT": "0",
}


@dataclass(frozen=True)
class RelayProcess:
    url: str
    process: subprocess.Popen[bytes]
    log_file: Path
    members: list[tuple[str, str]]
    """Each one's name and token."""

    def failure(self, what: str) -> SetupError:
        log = self.log_file.read_text(errors="replace").strip()
        return SetupError(f"the demo failed: {what}. The relay's log ends:\n{log[-3000:]}")


@contextmanager
def throwaway_relay(sandbox_url: str, secret: str, chat_url: str) -> Iterator[RelayProcess]:
    with listen_on("127.0.0.1", 0) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory(prefix="askrelay-demo-") as folder:
        with closing(Database(f"sqlite:///{folder}/sandbox.db")) as db:
            schema.migrate(db)
            team = [members.add(db, name) for name in TEAM]
        env = {name: os.environ[name] for name in INHERITED if name in os.environ} | QUICK
        env |= {
            "ASKRELAY_DATA_DIR": folder,
            "ASKRELAY_OWNER_NOTIFY": chat_url.replace("http:", "json:"),
            "ASKRELAY_SANDBOX": "true",
            "ASKRELAY_SERVICE_URL": sandbox_url,
            "ASKRELAY_WEBHOOK_SECRET": secret,
            "PORT": str(port),
        }
        command = [sys.executable, "-c", "from worker.cli.main import main; main()", "up"]
        log_file = Path(folder, "relay.log")
        with log_file.open("wb") as log:
            process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        try:
            yield RelayProcess(f"http://127.0.0.1:{port}", process, log_file, team)
        finally:
            process.kill()
            process.wait()
