"""Moving a one-file change onto a new parent among 20,000 files: `python -m benchmarks.moving`."""

import os
import timeit

from benchmarks import graphs
from benchmarks.runs import Work, site
from rootrun.git.merging import Merger
from rootrun.git.program import git
from rootrun.git.repo import Repo


def main() -> None:
    files = graphs.many_files(20_000)
    with site(Work([], files=files)) as here:
        os.environ.update(here.env)
        repo, commits = Repo(here.repo), []
        for path in (files[0], files[-1]):
            (here.repo / path).write_text("changed\n")
            commits.append(git(here.repo, "stash", "create"))
            git(here.repo, "checkout", "--", path)
        work, tip = commits

        def merge() -> None:
            repo.objects.merge_trees(repo.parent(work), tip, work).write_tree(repo.objects)

        for name, move in (("rootrun", lambda: Merger(repo, {}).move(work, tip)), ("a full merge", merge)):
            print(f"{name}: {min(timeit.repeat(move, number=1, repeat=10)) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
