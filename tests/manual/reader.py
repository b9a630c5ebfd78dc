"""Following the manual as a reader would, in the current folder.

| Block | Is |
|---|---|
| sh | run; but not a line that `SKIPPED` matches |
| python | run, with the names that the text takes as given |
| json | saved as operator.json if it has a `kind`, as collection.json if it has `groups`, else as request.json |
| diff | applied to a copy of the packages, which later commands then use |
| any other | left alone |
"""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
from itertools import groupby
from pathlib import Path

import pytest
from click.testing import CliRunner

from nullsight.cli import main
from tests.manual.pages import ROOT, sections_of
from tests.service.servers import NULLSIGHT

# Installs and benchmarks, and the server, which the tests have started already.
SKIPPED = re.compile(r"(make|pip|docker|nullsight serve) |.*python -m benchmarks")
# The only changes to an example: a training takes four steps, and a watcher ends.
SHORTENED = {
    r"(--seconds 600)": r"\1 --set steps=4",
    r"(seconds=600)": r'\1, options={"steps": 4}',
    r'("seconds": 600)': r'\1, "options": {"steps": 4}',
    r"^(nullsight watch .*)": r"\1 --once --settle 0",
}
PACKAGES = ("clients/python", "api", "core", "solvers")
TESTED = set()


def section(page, *headings):
    """Mark a test as that of some sections, which its `follow` fixture then runs."""
    TESTED.update((page, heading) for heading in headings)
    return pytest.mark.parametrize("place", [(page, *headings)], ids=[page])


def commands(code):
    return [line for line in code.replace("\\\n", " ").splitlines() if line and not SKIPPED.match(line)]


def can_run(block):
    return block.language in ("python", "json", "diff") or (block.language == "sh" and bool(commands(block.code)))


class Reader:
    def __init__(self, **names):
        self.names = names
        """Of the Python examples. The value of a block that ends in an expression is `_`."""
        self.printed = []
        """By each `nullsight` command, and by each run of other lines."""
        self._source = None

    def follow(self, page, *headings):
        for block in filter(can_run, (block for heading in headings for block in sections_of(page)[heading])):
            code = block.code
            for pattern, shorter in SHORTENED.items():
                code = re.sub(pattern, shorter, code, flags=re.MULTILINE)
            getattr(self, f"_{block.language}")(code)
        return self

    def _sh(self, code):
        # In this process where it can be, which saves loading torch for each.
        for is_ours, lines in groupby(commands(code), lambda line: line.startswith("nullsight ") and not self._source):
            run = [*lines]
            self.printed += map(self._command, run) if is_ours else [self._shell(run)]

    def _command(self, line):
        ended = CliRunner().invoke(main, shlex.split(os.path.expandvars(line))[1:], catch_exceptions=False)
        assert ended.exit_code == 0, f"{line}\n{ended.output}"
        return ended.stdout

    def _shell(self, lines):
        environment = os.environ | {"PATH": f"{Path(NULLSIGHT).parent}:{os.environ['PATH']}", "no_proxy": "127.0.0.1"}
        if self._source:
            environment["PYTHONPATH"] = ":".join(str(self._source / package) for package in PACKAGES)
        ended = subprocess.run(["sh", "-euc", "\n".join(lines)], env=environment, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def _python(self, code):
        tree = ast.parse(code)
        if isinstance(last := tree.body[-1], ast.Expr):
            tree.body[-1] = ast.Assign([ast.Name("_", ast.Store())], last.value)
        exec(compile(ast.fix_missing_locations(tree), "<manual>", "exec"), self.names)

    def _json(self, code):
        fields = json.loads(code)
        name = "operator" if "kind" in fields else "collection" if "groups" in fields else "request"
        Path(f"{name}.json").write_text(code, encoding="utf-8")

    def _diff(self, code):
        """Its hunks are found by their text, since a manual has no line numbers."""
        if self._source is None:
            self._source = Path("source").resolve()
            for package in PACKAGES:
                shutil.copytree(ROOT / package, self._source / package)
        for name, changes in re.findall(r"^--- (\S+)\n(.*?)(?=^--- |\Z)", code, re.MULTILINE | re.DOTALL):
            path = self._source / name
            text = path.read_text(encoding="utf-8") if path.exists() else ""
            for hunk in changes.split("@@\n"):
                old, new = ("\n".join(line[1:] for line in hunk.splitlines() if line[0] != other) for other in "+-")
                assert text.count(old) == 1, f"{name} no longer has {old!r} once; mend the example"
                text = text.replace(old, new)
            path.write_text(text, encoding="utf-8")
