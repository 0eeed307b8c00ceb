"""The tool that searches and lists files. It never reports no match for files that it did not search."""

import posixpath
import re
import shlex

from pydantic import Field

from rootrun.agents.tools.action import Action, Refusal, ToolContext
from rootrun.workspace import Output

SECONDS = 60

_GIT = "git -c core.quotePath=false"
_NO_FILES = 3  # the exit status of a script whose path names no file
_NO_PERL = "cannot use Perl-compatible regexes"
_ONLY_PERL = re.compile(r"\\[A-Za-z]|\(\?|[*+?}]\?")
_HINTS = {
    r"\|": r"`\|` is a literal bar. For alternatives, write `a|b`.",
    r"\<": r"`\<` is a literal. For the edge of a word, write `\b`.",
    r"\>": r"`\>` is a literal. For the edge of a word, write `\b`.",
    r"\n": "A match cannot span lines.",
}


class Search(Action):
    """Find the lines that match a pattern, as path:line:text. Without a pattern, list the files."""

    pattern: str = Field("", description="A Perl regular expression, matched within one line.")
    path: str = Field(
        ".", description="A folder, a file or a glob such as `*.py`. Ignored files count only if named."
    )
    ignore_case: bool = False
    context: int = Field(0, ge=0, description="Lines to show around each match.")

    async def run(self, context: ToolContext) -> str:
        if "\n" in self.pattern:  # git would take each line for an alternative
            raise Refusal("A match cannot span lines. Search for one line, and set context.")
        done = await self._search(context, perl=True)
        if done.status == 128 and _NO_PERL in done.text:
            if _ONLY_PERL.search(self.pattern):
                raise Refusal(r"This git has no Perl patterns. Use POSIX ones: [0-9] for \d, and so on.")
            done = await self._search(context, perl=False)
        if done.status == _NO_FILES:
            braces = " Braces are not expanded." if "{" in self.path else ""
            raise Refusal(f"No file is at the path '{self.path}', so nothing was searched.{braces}")
        if done.status in ("timeout", "flood"):
            raise Refusal("The search did not finish. Narrow its path or its pattern.")
        if done.status not in (0, 1):
            raise Refusal(done.text)
        hints = [hint for sign, hint in _HINTS.items() if sign in self.pattern]
        return done.text or " ".join(["Nothing matches.", *hints[:1]])

    async def _search(self, context: ToolContext, perl: bool) -> Output:
        workspace = context.workspace
        path = posixpath.normpath(self.path).removeprefix(f"{workspace.path}/")
        path = "." if path == workspace.path else path
        if not re.match(r"/|~/|\.\.(/|$)", path):
            link = f"[ -L {shlex.quote(path)} ] && exit {_NO_FILES}"  # git would search the link's own text
            done = await workspace.run(link + self._in_repository(path, perl), SECONDS, read_only=True)
            if done.status != _NO_FILES:
                return done
        parts = path.split("/")
        plain = next((i for i, part in enumerate(parts) if re.search(r"[*?]", part)), len(parts))
        if not plain:  # a bare glob names no ignored folder
            return Output(_NO_FILES, "")
        start = await workspace.locate("/".join(parts[:plain]) or "/", context.reach)
        return await workspace.run(
            self._in_folder(start, "/".join(parts[plain:]), perl), SECONDS, read_only=True
        )

    def _in_repository(self, path: str, perl: bool) -> str:
        """Tracked and new files take a search each: `--untracked` skips tracked files that are ignored."""
        where, grep = _pathspecs(path), self._grep(perl)
        new = f"{_GIT} ls-files --others --exclude-standard"
        tracked = f"{_GIT} ls-files --recurse-submodules"
        if not self.pattern:
            return f"""
                while IFS= read -rd '' file; do
                    if [ -e "$file" ] || [ -L "$file" ]; then printf '%s\\n' "$file"; found=1; fi
                done < <({tracked} -z -- {where}; {new} -z -- {where})
                [ "$found" ] || exit {_NO_FILES}"""
        return f"""
            [ "$({{ {tracked} -- {where}; {new} -- {where}; }} 2>&1 | head -n 1)" ] || exit {_NO_FILES}
            {_GIT} {grep} --recurse-submodules -- {where} || [ $? = 1 ] || exit 128
            {new} -z -- {where} | xargs -0r {_GIT} --literal-pathspecs {grep} --no-index --exclude-standard --
            exit 0"""

    def _in_folder(self, start: str, glob: str, perl: bool) -> str:
        """For files that the repository does not have, such as an installed library's."""
        folder, name = map(shlex.quote, posixpath.split(start))
        every = f'{_GIT} grep --no-index --no-color -L -e "$0" --and --not -e "$0"'
        command = f"{_GIT} {self._grep(perl)} -I --no-index" if self.pattern else every
        return f"""
            export GIT_DIR=/dev/null
            if cd {shlex.quote(start)} 2>/dev/null; then set -- {_pathspecs(glob or ".")}
            elif [ -f {shlex.quote(start)} ] && cd {folder}; then set -- {name}
            else exit {_NO_FILES}; fi
            [ "$({every} -- "$@" | head -n 1)" ] || exit {_NO_FILES}
            {command} -- "$@" | {{ IFS= read -r first && printf '[In %s]\\n%s\\n' "$PWD" "$first" && cat; }}
            exit "${{PIPESTATUS[0]}}" """

    def _grep(self, perl: bool) -> str:
        words = ["grep", "--no-color", "--no-column", "-n", f"-C{self.context}"]
        words += ["-i"] if self.ignore_case else []
        # The prefix lets `$` match before a carriage return.
        pattern = f"(*ANYCRLF){self.pattern}" if perl and "$" in self.pattern else self.pattern
        return shlex.join([*words, "-P" if perl else "-E", "-e", pattern])


def _pathspecs(path: str) -> str:
    """In a plain pathspec `*` crosses folders, but `**/` needs at least one."""
    return shlex.join([path, f":(glob){path}"] if "**" in path else [path])
