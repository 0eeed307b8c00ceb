"""Making a session use the configured model and effort, and refusing a model of another family."""

import re
from collections.abc import Sequence

from acp import schema
from acp.client.connection import ClientSideConnection

from rootrun.agents.acp.adapter import AcpAdapter
from rootrun.agents.clis.stream import Json
from rootrun.config.vendors import families_in, family_of
from rootrun.errors import RootrunError, suggest


async def choose_options(
    cli: AcpAdapter, agent: ClientSideConnection, session: str, options: Sequence[object] | None, opened: Json
) -> None:
    """`opened` is the reply that opened the session, where an older agent names its model."""
    running = ""
    match opened:
        case {"models": {"currentModelId": str(running)}}:
            pass
    if option := _option(options, "model"):
        running, offered = option.current_value, _values(option)
        if cli.model_id and cli.model_id != running and cli.model_id in offered:
            options = (await agent.set_config_option(option.id, session, cli.model_id)).config_options
            running = (_option(options, "model") or option).current_value
        if not _is_the_model(cli, running):
            hint = f"{suggest(cli.model_id, offered)} Its provider may need a login. {cli.remedy}."
            raise RootrunError(f"{cli.title} does not offer the model {cli.model_id}.", hint)
    _check_family(cli, running)
    if effort := cli.config.effort:
        if not (option := _option(options, "thought_level")) or effort not in _values(option):
            hint = suggest(effort, _values(option)) if option else "Remove the agent's `effort`."
            raise RootrunError(f"{cli.title} does not offer the effort '{effort}' for {cli.model}.", hint)
        await agent.set_config_option(option.id, session, effort)


def check_switch(cli: AcpAdapter, options: Sequence[object]) -> None:
    """An agent may change its model during a turn, as when it has used up the quota of one."""
    if option := _option(options, "model"):
        _check_family(cli, option.current_value)


def _check_family(cli: AcpAdapter, running: str) -> None:
    stated, named = cli.config.trained_by, families_in(running)
    if family_of(stated) and named and {stated, family_of(cli.model_id)}.isdisjoint(named):
        cause = f"{cli.title} would run {running}, but the config says that its family is {stated}."
        raise RootrunError(cause, f"Set the `model` of agent '{cli.name}', or correct its `family`.")
    vouched = cli.config.family or (cli.known and cli.known.vendor) or _is_the_model(cli, running)
    if running and not (named or vouched):
        cause = f"{cli.title} would run {running}, whose family is not known, and not {cli.model_id}."
        raise RootrunError(cause, "Select the model in the agent's command or settings, or add `family:`.")


def _is_the_model(cli: AcpAdapter, running: str) -> bool:
    """An agent may add a provider or settings to the id, but a longer name is another model."""
    return not cli.model_id or bool(re.search(rf"{re.escape(cli.model_id)}(?![\w.-])", running))


def _option(options: Sequence[object] | None, category: str) -> schema.SessionConfigOptionSelect | None:
    lists = (option for option in options or () if isinstance(option, schema.SessionConfigOptionSelect))
    return next((option for option in lists if (option.category or option.id) == category), None)


def _values(option: schema.SessionConfigOptionSelect) -> list[str]:
    return [choice.value for entry in option.options for choice in getattr(entry, "options", [entry])]
