import json

import numpy as np
from click.testing import CliRunner

from nullsight.cli import main
from nullsight.cli.lists import print_table


def run(*arguments):
    return CliRunner().invoke(main, ["jobs", *arguments], catch_exceptions=False)


def test_jobs_are_listed_shown_cancelled_and_deleted(client, endless):
    done = client.submit(np.eye(8), method="pseudoinverse")
    assert "cancelled" in run("cancel", endless.id).output
    done.wait()
    head, first, second = run("--limit", "2").output.splitlines()
    assert first.startswith(done.id)
    assert head.index("STATUS") == first.index("succeeded") == second.index("cancelled")
    assert json.loads(run("--json", "--status", "cancelled").output)[0]["id"] == endless.id
    assert "100.0% of the signal" in run("show", done.id).output
    refused = run("delete", done.id, "job_none")
    assert (refused.exit_code, refused.output) == (2, "Error: there is no job 'job_none'\n")
    assert run("delete", done.id).exit_code == 0
    assert done.id not in run().output


def test_a_table_cannot_steer_the_terminal(capsys):
    print_table(["NAME"], [["a\x1b[2J\nb"]])
    assert capsys.readouterr().out == "NAME\na\\x1b[2J\\nb\n"
