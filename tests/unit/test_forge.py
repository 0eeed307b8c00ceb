import shutil

import anyio
import pytest

from rootrun.base.forge_text import closing_nothing, markdown
from rootrun.errors import RootrunError
from rootrun.forge.locate import Place, place_of
from rootrun.forge.rest import Response, RestForge
from rootrun.forge.section import is_our_title, with_section
from rootrun.git.remote import Remote
from rootrun.git.repo import Repo


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("git@github.com:team/notes.git", "https://github.com"),
        ("ssh://git@ssh.github.com:443/team/notes", "https://github.com"),
        ("https://user:secret@GitHub.com/team/notes/", "https://github.com"),
        ("http://example.com:3000/git/team/notes.git", "http://example.com:3000/git"),
        ("/srv/team/notes.git", ""),
        ("file:///srv/team/notes.git", ""),
    ],
)
def test_a_remotes_url_names_the_forge_and_the_repository(address, url):
    assert place_of(address) == Place(url, "team/notes")


@pytest.mark.skipif(not shutil.which("ssh"), reason="ssh is not installed")
def test_an_ssh_alias_leads_to_its_host(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("Host Work\n  HostName github.com\n")
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F "{tmp_path}/config" "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    for address in ("git@Work:team/notes.git", "ssh://git@Work:2222/team/notes"):
        assert place_of(address) == Place("https://github.com", "team/notes")


def test_an_error_does_not_show_the_password_in_a_url(world):
    with pytest.raises(RootrunError) as raised:
        anyio.run(Remote(Repo(world.repo), f"file://owner:secret@{world.root}/none.git").fetch, "HEAD")
    assert "secret" not in raised.value.cause


def test_a_log_that_cannot_be_reached_is_done_without(monkeypatch):
    class Blocked(RestForge):
        async def send(self, *_):
            return Response(0, "ConnectError")

    monkeypatch.setattr("rootrun.forge.rest.FIRST_PAUSE", 0)
    assert anyio.run(Blocked("", "team/notes", "").job_log, 1) == ""


def test_a_commit_message_closes_only_what_its_node_was_asked_to():
    message = (
        "Fix #1\n\nResolves: team/notes#2, closes GH-3 and fixed\nhttps://example.com/a/b/issues/4. See #5."
    )
    assert closing_nothing(message, but="Please fix #1.") == (
        "Fix #1\n\nResolves: issue team/notes#2, closes issue GH-3 and fixed\n"
        "issue https://example.com/a/b/issues/4. See #5."
    )


@pytest.mark.parametrize(
    "text", ["<!-- x --> *a* [b](c) \\`<i>`", "`` `<i>` ``` <i>", "a\n# b\n\n    <i>", "&lt;i&gt;"]
)
def test_a_markdown_parser_finds_only_text_and_code_in_a_models_words(text):
    from markdown_it import MarkdownIt

    _, inline, _ = MarkdownIt().parse(f"Lead {markdown(text)}")
    assert {child.type for child in inline.children} <= {"text", "code_inline"}
    shown = "".join(
        child.markup * (child.type != "text") + child.content + child.markup * (child.type != "text")
        for child in inline.children
    )
    assert shown == f"Lead {' '.join(text.split())}"


def test_a_description_that_a_person_wrote_is_added_to():
    body = with_section("Theirs.", "run", "Title", "One.\n\nTwo.")
    assert with_section(body, "run", "Title", "One.\n\nTwo.") == body
    body = with_section(body.replace("Two.", "Two, as they put it."), "run", "Title", "Three.")
    assert [line for line in body.splitlines() if line[:1].isalpha()] == [
        "Theirs.",
        "Three.",
        "Two, as they put it.",
    ]
    assert (is_our_title(body, "Title"), is_our_title(body, "Theirs")) == (True, False)
