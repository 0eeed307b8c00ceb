"""Confining code that a model wrote: bubblewrap on Linux, Seatbelt on macOS."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

Access = Literal["write", "read", "hide"]

CACHES = (
    "~/.cache ~/Library/Caches ~/.npm ~/.yarn/berry ~/.bun/install/cache ~/.local/share/pnpm/store "
    "~/Library/pnpm/store ~/.cargo/registry ~/.cargo/git ~/go/pkg ~/.m2/repository ~/.gradle/caches "
    "$XDG_CACHE_HOME $PRE_COMMIT_HOME $PREK_HOME $UV_CACHE_DIR $PIP_CACHE_DIR $npm_config_cache "
    "$NPM_CONFIG_CACHE $YARN_CACHE_FOLDER $BUN_INSTALL_CACHE_DIR $CARGO_HOME/registry $CARGO_HOME/git "
    "$GOPATH/pkg $GOMODCACHE $GOCACHE $GRADLE_USER_HOME/caches"
)
# The tokens of `rootrun serve`, with which a model could approve its own node. The path ignores the XDG
# variables, because a drain and the server may have different environments.
TOKENS = "~/.local/state/rootrun/tokens"
CREDENTIALS = (
    "~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.kube ~/.docker ~/.netrc ~/.git-credentials ~/.pypirc "
    "~/.password-store ~/.vault-token ~/.terraform.d ~/.cargo/credentials.toml ~/.cache/huggingface/token "
    "~/.config/gcloud ~/.config/gh ~/.config/git/credentials ~/.config/op ~/.config/anthropic ~/.config/dask "
    "$GH_CONFIG_DIR $XDG_CONFIG_HOME/gh $XDG_CONFIG_HOME/git/credentials ~/.config/tea $XDG_CONFIG_HOME/tea "
    "$GNUPGHOME $PASSWORD_STORE_DIR $CARGO_HOME/credentials.toml "
    "~/.claude ~/.claude.json $CLAUDE_CONFIG_DIR ~/.codex $CODEX_HOME ~/.gemini "
    f"~/.local/share/keyrings ~/Library/Keychains {TOKENS} "
    # A browser's profile holds cookies, and the token of `rootrun serve` once its page has been opened.
    "~/.mozilla ~/.config/mozilla ~/.config/chromium ~/.config/google-chrome ~/.config/microsoft-edge "
    "~/.config/BraveSoftware ~/snap/firefox ~/snap/chromium ~/Library/Safari "
    # Whoever can reach these sockets can act outside the sandbox.
    "$SSH_AUTH_SOCK $XDG_RUNTIME_DIR /run/docker.sock /run/podman /run/containerd /run/dbus "
    "/var/run/docker.sock ~/.colima ~/.lima ~/.orbstack ~/Library/Containers/com.docker.docker"
)
MAC_BROWSERS = [
    f"~/Library/Application Support/{name}"
    for name in ("Google/Chrome", "Chromium", "Firefox", "Microsoft Edge", "BraveSoftware", "Arc")
]
# Where each tool records the folders whose code it may run. A model must not add to the user's own list.
TRUST = {
    "mise": ("XDG_STATE_HOME", "~/.local/state", "mise"),
    "direnv": ("XDG_DATA_HOME", "~/.local/share", "direnv"),
}
VARIABLES = {"TMPDIR": "/tmp"}  # what bubblewrap sets, for a command that joins its sandbox later
_NO_NETWORK = "Network is unreachable|ENETUNREACH|EAI_AGAIN|Could not resolve|failure in name resolution"
_TMP = Path("/tmp")
_IS_MAC = sys.platform == "darwin"


@dataclass(frozen=True)
class Policy:
    """Everything is read-only unless a rule says otherwise. The rule with the deepest matching path wins."""

    rules: dict[Path, Access]
    tmp: Path  # a private folder, which the rules should make writable
    network: bool
    replaced: dict[Path, Path] = field(default_factory=dict)  # on Linux, a writable folder to show instead


def explain(output: str, policy: Policy) -> str:
    """If a failed command's output suggests that the sandbox is the cause, say which setting to change."""
    if re.search("(?i)read-only file system|EROFS", output) or (_IS_MAC and "not permitted" in output):
        return "The sandbox refused a write. To allow it, add the path to `confine.writable` in the config."
    if not policy.network and re.search(_NO_NETWORK, output):
        return "The sandbox has no network, because `confine.network` is false in the config."
    for path in (path for path, access in policy.rules.items() if access == "hide"):
        if re.search(rf"{re.escape(str(path))}(?![\w.-])", output):
            return f"The sandbox hides {path}. To allow it, add the path to `confine.readable` in the config."
    return ""


def private_trust(folder: Path) -> dict[Path, Path]:
    """Copy the user's records of trust into a folder, once. Returns each copy by its original."""
    copies = {}
    for program, (variable, usual, name) in TRUST.items():
        original = Path(os.environ.get(variable) or usual, name).expanduser()
        if not (folder / name).exists() and (original.exists() or shutil.which(program)):
            with suppress(OSError):  # without it, the tool fails with a message that `explain` knows
                original.mkdir(parents=True, exist_ok=True)
                shutil.copytree(original, folder / name, symlinks=True)
        if (folder / name).exists() and original.exists():
            copies[original.resolve()] = folder / name
    return copies


def token_folder() -> Path:
    folder = Path(TOKENS).expanduser()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def existing(names: Iterable[str]) -> list[Path]:
    paths = (Path(os.path.expandvars(name)).expanduser() for name in names)
    return [path.resolve() for path in paths if path.is_absolute() and os.path.exists(path)]


def confined(command: Sequence[str], policy: Policy) -> list[str]:
    return (seatbelt if _IS_MAC else bubblewrap)(command, policy)


def why_unavailable() -> str | None:
    """Try the sandbox, because a kernel or container may forbid it even though its program is installed."""
    with suppress(OSError):
        token_folder()  # only existing paths can be hidden, and the server may start later
    command = confined(["true"], Policy({}, _TMP, network=False))
    try:
        tried = subprocess.run(command, cwd="/", capture_output=True, text=True)
    except FileNotFoundError:
        return f"{command[0]} is not installed"
    return (tried.stderr.strip() or f"{command[0]} failed") if tried.returncode else None


def bubblewrap(command: Sequence[str], policy: Policy) -> list[str]:
    args = ["bwrap", "--unshare-all", *(["--share-net"] if policy.network else [])]
    args += ["--cap-drop", "ALL", "--die-with-parent", "--new-session", "--setenv", "TMPDIR", "/tmp"]
    args += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--bind", str(policy.tmp), "/tmp"]
    # The private /tmp hides the real one, so mount any repository or tools that are in the real one.
    named = [path for path in (*policy.rules, *_tools()) if policy.rules.get(path) != "hide"]
    in_tmp = [Path(*path.parts[:3]) for path in named if path.parts[1:2] == ("tmp",) and path != _TMP]
    rules: dict[Path, Access] = dict.fromkeys(in_tmp, "read")
    for path, access in sorted((rules | policy.rules).items()):
        if access != "hide":
            args += ["--bind-try" if access == "write" else "--ro-bind-try", str(path), str(path)]
        elif path.exists():
            args += ["--tmpfs", str(path)] if path.is_dir() else ["--dev-bind", os.devnull, str(path)]
    for path, instead in policy.replaced.items():
        if path not in policy.rules:
            args += ["--bind", str(instead), str(path)]
    return [*args, "--", *command]


@cache
def _tools() -> list[Path]:
    return existing([sys.prefix, __file__, "~", *os.get_exec_path()])


def seatbelt(command: Sequence[str], policy: Policy) -> list[str]:
    forms: dict[Access, str] = {
        "write": "(allow file-read* file-write* {0})",
        "read": "(allow file-read* {0}) (deny file-write* {0})",
        "hide": "(deny file-read* file-write* {0}) (deny network-outbound (remote unix-socket {0}))",
    }
    profile = ["(version 1) (allow default) (deny file-write*)", '(allow file-write* (subpath "/dev"))']
    # A program that `open` or AppleScript starts would run outside the sandbox.
    profile.append("(deny lsopen) (deny appleevent-send)")
    if not policy.network:
        loopback = '(allow network-outbound (remote ip "localhost:*"))'
        profile.append(f"(deny network-outbound (remote ip)) {loopback}")
    args = ["sandbox-exec"]
    # macOS's mktemp ignores TMPDIR, and the private folder's path can be too long to hold a socket. The
    # system's temporary folder for this user is therefore kept, with the cache folder beside it.
    system = Path(tempfile.gettempdir()).resolve()
    rules: dict[Path, Access] = {system.parent if system.name == "T" else system: "write"}
    # Paths go in as parameters, so that none can be read as part of the profile. The last match wins.
    for number, (path, access) in enumerate(sorted((rules | policy.rules).items())):
        args += ["-D", f"P{number}={path}"]
        profile.append(forms[access].format(f'(subpath (param "P{number}"))'))
    return [*args, "-p", "\n".join(profile), *command]
