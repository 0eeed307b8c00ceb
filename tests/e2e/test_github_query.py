"""The loopback GitHub answers rootrun's one GraphQL query without reading it, so it is checked here."""

import subprocess

from rootrun.forge.github import _THREADS
from tests.support.world import SUPPORT, needs

VALIDATE = """
import { validate } from "@octokit/graphql-schema";
for (const query of process.argv.slice(1)) console.log(validate(query).join(" ") || "valid");
"""


@needs((SUPPORT / "npm/node_modules/@octokit/graphql-schema").exists(), "GitHub's GraphQL schema")
def test_the_query_for_resolved_threads_fits_githubs_published_schema():
    misspelt = _THREADS.replace("isResolved", "resolved")
    command = ["node", "--input-type=module", "--eval", VALIDATE, _THREADS, misspelt]
    ours, wrong = subprocess.check_output(command, cwd=SUPPORT / "npm", text=True).splitlines()
    assert ours == "valid"
    assert 'Cannot query field "resolved"' in wrong
