"""Starting the rootrun program by forking a process that has done its imports, which take seconds."""

import importlib
import multiprocessing
import os
import signal
import sys

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "tests.support.faults",
        "tests.support.schemas",
        "rootrun.cli.drain",
        "rootrun.cli.publish",
        "rootrun.forge.github",
        "rootrun.app.drain",
        "rootrun.agents.acp.client",
        "rootrun.agents.api.agent",
        "rootrun.models.anthropic_messages",
        "rootrun.models.openai_responses",
        "rootrun.models.chat_completions",
        "openai.resources",
        "genai_prices.data",
        "typer._adapters",
        "rich.live",
        "rich.table",
        "anyio._backends._asyncio",
    ]
)


class Launched:
    """A real process, with the parts of Popen that tests use. `prepare` is called in it first."""

    def __init__(self, args, cwd, env, output, prepare=None):
        output.write_text("")
        self._process = _FORKS.Process(target=_become, args=(args, cwd, env, output, prepare))
        self._process.start()
        self.pid = self._process.pid
        self.kill, self.terminate = self._process.kill, self._process.terminate

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait(self, timeout=None):
        """The exit code, or None if it is still running."""
        self._process.join(timeout)
        return self._process.exitcode


def _become(args, cwd, env, output, prepare):
    pygit2 = importlib.import_module("pygit2")
    pygit2.settings.search_path[pygit2.enums.ConfigLevel.GLOBAL] = env["HOME"]  # read at import
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    file = os.open(output, os.O_WRONLY)
    os.dup2(file, 1)
    os.dup2(file, 2)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["rootrun", *args]
    if prepare:
        prepare()
    importlib.import_module("rootrun.cli").main()
