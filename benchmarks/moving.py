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
        repo, text = Repo(here.repo), "".join(f"line {number}\n" for number in range(100))
        (here.repo / files[0]).write_text(text)
        git(here.repo, "commit", "--all", "--message", "Lengthen a file")

        def change(path: str, text: str) -> str:
            (here.repo / path).write_text(text)
            commit = git(here.repo, "stash", "create")
            git(here.repo, "checkout", "--", path)
            return commit

        work = change(files[0], f"first\n{text}")
        tip, same_file = change(files[-1], "changed\n"), change(files[0], f"{text}last\n")

        def merge() -> None:
            repo.objects.merge_trees(repo.parent(work), tip, work).write_tree(repo.objects)

        moves = {
            "rootrun": lambda: Merger(repo, {}).move(work, tip),
            "rootrun, when both sides changed the file": lambda: Merger(repo, {}).move(work, same_file),
            "a full merge": merge,
        }
        for name, move in moves.items():
            print(f"{name}: {min(timeit.repeat(move, number=1, repeat=10)) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
