"""The manual against the program. Refresh the commands with `python -m tests.e2e.test_manual`."""

import json
import re

import pexpect
import typer

from rootrun import cli
from tests.support.world import ROOT, answer, node

REFERENCE = ROOT / "docs/reference.md"
GENERATED = re.compile(r"(?s)(?<=<!-- commands: generated -->\n).*(?=<!-- end of commands -->)")


def as_typed(argument):
    if argument.required:
        return argument.metavar
    return f"[{argument.metavar}]" + ("..." if argument.nargs < 0 else "")


def commands():
    parts = []
    for name, command in typer.main.get_command(cli.build_app(cli.COMMANDS)).commands.items():
        arguments = [param for param in command.params if param.param_type_name == "argument"]
        rows = [f"| `{param.metavar}` | {param.help} |" for param in arguments]
        for option in (param for param in command.params if param not in arguments and not param.hidden):
            flags = " ".join(filter(None, [", ".join(option.opts + option.secondary_opts), option.metavar]))
            rows.append(f"| `{flags}` | {option.help} |")
        table = "\n".join(
            ["| Argument | Meaning |", "|---|---|", *(re.sub(r"(?<=\w)\|", r"\|", r) for r in rows)]
        )
        usage = " ".join(["rootrun", name, *map(as_typed, arguments)])
        parts.append(f"### `{usage}`\n\n{command.help}\n\n{table}\n\n")
    return "\n" + "".join(parts)


def test_the_reference_has_every_command_flag_and_key():
    text = REFERENCE.read_text("utf-8")
    assert GENERATED.search(text)[0] == commands()
    for file in (ROOT / "docs/schemas").iterdir():
        schema = json.loads(file.read_text())
        for key in {
            key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())
        }:
            assert re.search(rf"`[^`\n]*\b{key}\b[^`\n]*`", text), key


def test_links_and_the_pages_that_hints_name_exist():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], page
    for source in (
        *ROOT.glob("rootrun/**/*.py"),
        *ROOT.glob("rootrun/cli/*.[my]*"),
        *ROOT.glob("benchmarks/*.py"),
    ):
        for name in re.findall(r"docs/[\w-]+\.md", source.read_text("utf-8")):
            assert (ROOT / name).exists(), source


def test_a_narrow_terminal_breaks_no_word_and_no_command(world):
    world.graph(node("a"))
    reason = "The requirements contradict themselves, and nobody here can decide between the two readings."
    world.on("a.implement", answer(status="blocked", message=reason))
    world.drain(code=3)
    env = world.env | {"TERM": "xterm", "NO_COLOR": "1"}
    said = pexpect.run("rootrun show graph.yaml a", cwd=world.repo, env=env, dimensions=(50, 40)).decode()
    lines = re.sub(r"\x1b\[[\d;]*m", "", said).splitlines()
    assert reason in " ".join(line.strip() for line in lines if len(line) <= 40)
    assert any(line.strip().startswith("rootrun resolve graph.yaml a --accept") for line in lines)


if __name__ == "__main__":
    REFERENCE.write_text(GENERATED.sub(lambda _: commands(), REFERENCE.read_text("utf-8")), "utf-8")
