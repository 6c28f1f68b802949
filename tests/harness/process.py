"""A child process that logs to a file, and can be stopped, killed or frozen."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.harness.forked import Forked, can_fork
from tests.harness.waiting import eventually


class Running:
    """Starts on entering a `with` block and closes on leaving it, or on a failed start."""

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stop()

    def restart(self):
        self.stop()
        self.start()


class Process(Running):
    """`options` go to `subprocess.Popen`. The log is kept across restarts."""

    forks = False
    """Whether `askrelay` is forked, with its imports done, and not run as an executable."""

    def __init__(self, command, log_file, **options):
        self.command = [str(part) for part in command]
        self.log_file = Path(log_file)
        self.options = options
        self._child = None
        self._log_start = 0

    def start(self):
        assert not self.alive, f"{self.command} is already running"
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
        self._child = spawn(self.command, [os.devnull, log.name, log.name], **self.options)

    @property
    def pid(self):
        return self._child.pid

    @property
    def alive(self):
        return self._child is not None and self._child.poll() is None

    @property
    def log(self):
        return self._read_log(0)

    def logged(self, text):
        """Whether `text` has been logged since the last start."""
        return text in self._read_log(self._log_start)

    def wait_until(self, check, timeout=90, *, ignoring=()):
        """Like `eventually`, but fails at once, with the log, if the process exits."""
        outcome = eventually(lambda: not self.alive or check(), timeout, ignoring=ignoring)
        assert self.alive, f"{self.command} exited with {self.wait()}:\n{self.log}"
        return outcome

    def wait(self, timeout=60):
        return self._child.wait(timeout)

    def send_signal(self, number):
        self._child.send_signal(number)

    def stop(self, number=signal.SIGTERM, timeout=60):
        """Ask it to exit, and return its exit code."""
        if self._child is None:
            return None
        self.thaw()
        self.send_signal(number)
        return self.wait(timeout)

    def kill(self):
        if self.alive:
            self._signal_family(signal.SIGKILL)
            self.wait()

    def close(self):
        self.kill()

    def freeze(self):
        # The parent first, so that it forks nothing that would be missed.
        self.send_signal(signal.SIGSTOP)
        self._signal_family(signal.SIGSTOP)

    def thaw(self):
        self._signal_family(signal.SIGCONT)

    def limit_files(self, size):
        """As on a full disk, it can write nothing past `size` bytes of a file. None lifts that."""
        unlimited = psutil.RLIM_INFINITY
        limits = unlimited if size is None else size, unlimited
        psutil.Process(self.pid).rlimit(psutil.RLIMIT_FSIZE, limits)

    def _signal_family(self, number):
        if not self.alive:
            return
        parent = psutil.Process(self.pid)
        for member in [*parent.children(recursive=True), parent]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)

    def _read_log(self, start):
        if not self.log_file.exists():
            return ""
        return self.log_file.read_bytes()[start:].decode(errors="replace")


def spawn(command, files, **options):
    """`files` are the paths of its stdin, stdout and stderr."""
    if Process.forks and can_fork(command, options.get("env", {})):
        return Forked(command, files=files, **options)
    stdin, stdout, stderr = map(Path, files)
    with stdin.open("rb") as given, stdout.open("ab") as out, stderr.open("ab") as err:
        return subprocess.Popen(command, stdin=given, stdout=out, stderr=err, **options)


def run(command, *, input="", timeout=90, **options):
    """Like `subprocess.run`, with the output captured as text."""
    with tempfile.TemporaryDirectory(prefix="askrelay-run-") as folder:
        files = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        for file, text in zip(files, (input, "", ""), strict=True):
            file.write_text(text, encoding="utf-8")
        child = spawn([str(part) for part in command], files, **options)
        try:
            code = child.wait(timeout)
        finally:
            child.send_signal(signal.SIGKILL)
        output = (file.read_text(encoding="utf-8") for file in files[1:])
        return subprocess.CompletedProcess(command, code, *output)
