"""rootrun.yaml and its defaults, as plain values."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rootrun.errors import suggest
from rootrun.paths import Pattern
from rootrun.vendors import VENDORS, family_of
from rootrun.yamlfile import Many, Section, Text, YamlFile, invalid

FILE_NAME = "rootrun.yaml"

Command = Annotated[tuple[str, ...], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)]


class Price(Section):
    """USD per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class AgentConfig(Section):
    model: Text | None = None
    command: Command = ()
    cli: Literal["claude", "codex"] | None = None
    family: Text | None = None
    base_url: Annotated[Text, Field(pattern="^https?://")] | None = None
    api_key_env: Annotated[Text, Field(pattern=r"^\w+$")] | None = None
    price: Price | None = None
    effort: Text | None = None
    max_tokens: PositiveInt | None = None
    context: PositiveInt | None = None

    @property
    def vendor(self) -> str:
        return (self.model or "").partition(":")[0]

    @property
    def model_id(self) -> str:
        """A CLI's model needs no vendor."""
        return (self.model or "").split(":", 1)[-1].strip()

    @property
    def trained_by(self) -> str:
        """The family: who trained the model, not who serves it."""
        name = self.family or self.cli
        return family_of(name) or name.lower() if name else family_of(self.model_id)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.command) == bool(self.model or self.cli):
            raise invalid("An agent needs a model, a cli or else a command.", "See docs/config.md.")
        if self.model and not self.cli and (self.vendor not in VENDORS or not self.model_id):
            raise invalid(f"'{self.model}' is not written as vendor:model.", suggest(self.vendor, VENDORS))
        if self.vendor == "chat" and not self.base_url:
            raise invalid("A chat: model needs its server's address.", "Add `base_url: http://HOST:PORT/v1`.")
        if not self.trained_by:
            raise invalid("This agent's family is not known.", "Add `family:` with who trained its model.")
        return self


class Roles(Section):
    specialist: Text | None = None
    reviewer: Text | None = None
    foreman: Text | None = None
    planner: Text | None = None
    council: Many[Text] = ()


class Limits(Section):
    jobs: PositiveInt = 4
    gates: PositiveInt = 2
    budget_usd: NonNegativeFloat = 25
    node_usd: NonNegativeFloat = 10
    month_usd: NonNegativeFloat | None = None
    calls: PositiveInt = 150
    turn_minutes: PositiveFloat = 60
    gate_minutes: PositiveFloat = 60
    fixes: Annotated[int, Field(ge=0)] = 3
    retries: Annotated[int, Field(ge=0)] = 6


class Confine(Section):
    network: bool = True
    writable: Many[Text] = ()
    readable: Many[Text] = ()
    hidden: Many[Text] = ()


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise invalid(
            f"'{pattern}' is not a regular expression: {error}.", "Escape ( [ * + ? with \\."
        ) from None
    return pattern


class Merge(Section):
    regenerate: Text | None = None  # None: union


def _merge_rule(rule: object) -> object:
    if rule != "union" and not (isinstance(rule, dict) and rule):
        raise invalid(f"{rule!r} is not a way to merge.", "Write `union`, or `{regenerate: COMMAND}`.")
    return {} if rule == "union" else rule


class Config(Section):
    agents: dict[str, AgentConfig] = Field(default_factory=dict)
    roles: Roles = Roles()
    limits: Limits = Limits()
    setup: Many[Text] = ()
    implies: dict[Pattern, Many[Pattern]] = Field(default_factory=dict)
    merge: dict[Pattern, Annotated[Merge, BeforeValidator(_merge_rule)]] = Field(default_factory=dict)
    deny: Many[Pattern] = ()
    sandbox: Literal["auto", "required", "off"] = "auto"
    confine: Confine = Confine()
    forbid: Many[Annotated[Text, AfterValidator(_regex)]] | None = None  # None and () differ: () is "off"


def load_config(path: Path) -> Config:
    file = YamlFile(path)
    config = file.section(Config, file.data, ())
    agents, roles = file.data.get("agents", {}), file.data.get("roles")
    if isinstance(agents, dict) and isinstance(roles, dict):
        for role, names in roles.items():
            for name in names if isinstance(names, list) else [names]:
                if isinstance(name, str) and name.strip() not in agents:
                    file.report(("roles", role), f"Unknown agent '{name}'.", suggest(name, agents))
    file.raise_problems()
    assert config
    return config
