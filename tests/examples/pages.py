"""The manual's pages, and a reader who types what they say."""

import subprocess
import sys
import textwrap

from markdown_it import MarkdownIt

from tests.harness import ROOT, Process

HOW_TO = ROOT / "docs/how-to"
EXAMPLES = ROOT / "examples"


def parse(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


class Reader:
    """Follows one page, in a folder that holds what a clone would.

    A code block is named by some text that only it has. `swaps` replaces what is fixed on the
    page, such as a port, with the test's own. `unused` holds the blocks that nothing has taken.
    """

    def __init__(self, page, folder, env, start):
        self.folder, self.env, self.swaps = folder, env, {}
        self._start = start
        self._blocks = [token.content for token in parse(page) if token.type == "fence"]
        self.unused = set(self._blocks)
        for name in ("examples", "Procfile"):
            (folder / name).symlink_to(ROOT / name)

    def block(self, text):
        [found] = [block for block in self._blocks if text in block]
        self.unused.discard(found)
        for fixed, own in self.swaps.items():
            found = found.replace(fixed, str(own))
        return found

    def shell(self, script):
        return self._output(["sh", "-ec", script])

    def run(self, text):
        return self.shell(self.block(text))

    def python(self, text, then=""):
        return self._output([sys.executable, "-c", self.block(text) + then])

    def start(self, text):
        """Run a block in a terminal of its own, until the test ends."""
        return self.start_shell(self.block(text))

    def start_shell(self, script):
        log = self.folder / f"terminal-{len(list(self.folder.glob('*.log')))}.log"
        return self._start(Process(["sh", "-ec", script], log, cwd=self.folder, env=self.env))

    def quotes(self, text, example):
        """Whether the block is a passage of that example, at any indentation."""
        passage, source = self.block(text), (EXAMPLES / example).read_text()
        return any(textwrap.indent(passage, " " * depth) in source for depth in (0, 4, 8))

    def _output(self, command):
        ran = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=150
        )
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout
