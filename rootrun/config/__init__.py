"""rootrun.yaml and its defaults, as plain values."""

import math
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from rootrun.base.writeset import Pattern
from rootrun.base.yamlfile import AnyCase, Many, Section, Text, YamlFile, invalid
from rootrun.config.acp_agents import ACP_AGENTS, CliName
from rootrun.config.forge import ForgeConfig
from rootrun.config.vendors import VENDORS, Protocol, family_of
from rootrun.errors import RootrunError, suggest

FILE_NAME = "rootrun.yaml"
DENY = (
    "**/auth",
    "**/auth.*",
    "**/authentication",
    "**/billing",
    "**/billing.*",
    "**/migrations",
    "**/migrate",
)

Role = Literal["specialist", "reviewer", "foreman", "planner", "judge", "researcher", "grader"]

Command = Annotated[tuple[str, ...], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)]
Variable = Annotated[Text, Field(pattern=r"^\w+$")]


class Price(Section):
    """USD per million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class AgentConfig(Section):
    model: Text | None = None
    command: Command = ()
    cli: AnyCase[CliName] | None = None
    acp: Command = ()
    family: Text | None = None
    base_url: Annotated[Text, Field(pattern="^https?://")] | None = None
    api_key_env: Variable | None = None
    price: Price | None = None
    effort: Text | None = None
    max_tokens: PositiveInt | None = None
    context: PositiveInt | None = None
    region: Annotated[Text, Field(pattern=r"^[a-z0-9-]+$")] | None = None
    project: Annotated[Text, Field(pattern=r"^[\w.:-]+$")] | None = None
    deployment: Text | None = None  # what a cloud calls the model, if that is not its id
    env: Many[Variable] = ()  # the keys that a protocol agent is given
    state: Many[Text] = ()  # a protocol agent's own folders

    @property
    def vendor(self) -> str:
        return (self.model or "").partition(":")[0]

    @property
    def model_id(self) -> str:
        """The model's name without the `vendor:` prefix, which an agent CLI's model may omit."""
        model = self.model or ""
        has_prefix = ":" in model and self.vendor in (*VENDORS, self.cli)
        return (model.partition(":")[2] if has_prefix else model).strip()

    @property
    def protocol(self) -> Protocol:
        """An API agent's. A cloud speaks the protocol of whoever trained the model."""
        if self.vendor in VENDORS and (protocol := VENDORS[self.vendor].protocol):
            return protocol
        if self.trained_by == "openai" and "gpt-oss" not in self.model_id:
            return "responses"
        return "anthropic" if self.trained_by == "anthropic" else "chat"

    @property
    def acp_command(self) -> tuple[str, ...]:
        """Empty unless the agent speaks the Agent Client Protocol."""
        return tuple(ACP_AGENTS[self.cli].command.split()) if self.cli in ACP_AGENTS else self.acp

    @property
    def key_names(self) -> list[str]:
        """The variables that hold its secrets. `env` may also list others, such as a region."""
        secret = [name for name in self.env if name.upper().endswith(("KEY", "TOKEN", "SECRET", "PASSWORD"))]
        return [*filter(None, [self.api_key_env]), *secret]

    @property
    def is_api(self) -> bool:
        return not (self.command or self.cli or self.acp)

    @property
    def trained_by(self) -> str:
        """The family: who trained the model, not who serves it."""
        name = self.family or (ACP_AGENTS[self.cli].vendor if self.cli in ACP_AGENTS else self.cli)
        return family_of(name) or name.lower() if name else family_of(self.model_id)

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if bool(self.command) == bool(self.model or self.cli or self.acp) or (self.cli and self.acp):
            cause = "An agent needs either a `command`, or a `model` or `cli`, or an `acp` command."
            raise invalid(cause, "See the config keys in docs/reference.md.")
        if self.is_api and (self.vendor not in VENDORS or ":" not in str(self.model) or not self.model_id):
            raise invalid(f"'{self.model}' is not written as vendor:model.", suggest(self.vendor, VENDORS))
        if self.vendor == "chat" and not self.base_url:
            raise invalid("A chat: model needs its server's address.", "Add `base_url: http://HOST:PORT/v1`.")
        on_cloud = self.is_api and not VENDORS[self.vendor].protocol
        if ((self.region or self.deployment) and not on_cloud) or (self.project and self.vendor != "vertex"):
            cause = (
                "`region` and `deployment` are for bedrock:, vertex: and azure:, and `project` for vertex:."
            )
            raise invalid(cause, "Remove the key, or change the model's prefix.")
        if on_cloud and self.vendor == "vertex" and self.api_key_env:
            raise invalid("A vertex: model uses Google Cloud's own credentials.", "Remove `api_key_env`.")
        if (self.env or self.state) and not self.acp_command:
            raise invalid("Only an Agent Client Protocol agent takes `env` and `state`.", "Remove them.")
        if self.base_url and self.acp_command and self.cli != "gemini":
            raise invalid(
                "rootrun cannot give this agent a `base_url`.", "Set it in the agent's own settings."
            )
        if self.acp_command and not self.trained_by and not self.model:
            cause = "This agent can run the models of many families, and rootrun does not guess which."
            raise invalid(cause, "Add `model:` with the agent's own id for a model, or `family:`.")
        if not self.trained_by:
            hint = "Add `family:` with who trained its model."
            if on_cloud:
                hint += " If this is your own name for it, give that in `deployment` and its id in `model`."
            raise invalid("This agent's family is not known.", hint)
        return self


class Roles(Section):
    """Apart from the council, a list is an order of fallbacks."""

    specialist: Many[Text] = ()
    reviewer: Many[Text] = ()
    foreman: Many[Text] = ()
    planner: Many[Text] = ()
    researcher: Many[Text] = ()
    grader: Many[Text] = ()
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
    fixes: NonNegativeInt = 3
    subtasks: NonNegativeInt = 10
    retries: NonNegativeInt = 6

    def overridden(self, jobs: int | None, budget_usd: float | None) -> "Limits":
        """These limits, with any values that were given on the command line."""
        if budget_usd is not None and not 0 <= budget_usd < math.inf:
            raise RootrunError(f"The budget cannot be {budget_usd}.", "Give an amount in USD.")
        if jobs is not None and jobs < 1:
            raise RootrunError(f"There cannot be {jobs} jobs.", "Give 1 or more.")
        given = {"jobs": jobs, "budget_usd": budget_usd}
        return self.model_copy(update={name: value for name, value in given.items() if value is not None})


class Confine(Section):
    network: bool = True
    writable: Many[Text] = ()
    readable: Many[Text] = ()
    hidden: Many[Text] = ()

    def anchored(self, root: Path, **more: list[str]) -> "Confine":
        """A copy with the paths in `more` added, and with relative paths resolved against `root`."""
        paths = {key: (*getattr(self, key), *more.get(key, ())) for key in ("writable", "readable", "hidden")}
        whole = {key: tuple(p if p[0] in "~$" else str(root / p) for p in paths[key]) for key in paths}
        return self.model_copy(update=whole)


class ClusterConfig(Section):
    ca: Text | None = None
    cert: Text | None = None
    key: Text | None = None
    silence_seconds: Annotated[float, Field(ge=2)] = 30
    wait_minutes: PositiveFloat = 10


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        hint = "Escape ( [ * + ? with \\."
        raise invalid(f"'{pattern}' is not a regular expression: {error}.", hint) from None
    return pattern


class Merge(Section):
    regenerate: Text | None = None  # None means a union merge


def _merge_rule(rule: object) -> object:
    if rule != "union" and not (isinstance(rule, dict) and rule):
        raise invalid(f"{rule!r} is not a merge rule.", "Write `union`, or `{regenerate: COMMAND}`.")
    return {} if rule == "union" else rule


MergeRule = Annotated[Merge, BeforeValidator(_merge_rule, json_schema_input_type=Literal["union"] | Merge)]


def _tool_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w-]{0,29}", name, re.ASCII):
        raise invalid(f"'{name}' cannot name a tool.", "Use up to 30 letters, digits, '-' and '_'.")
    if name in ("read", "search", "write", "edit", "bash", "skill", "research", "submit"):
        raise invalid(f"'{name}' is the name of a built-in tool.", "Choose another name.")
    return name


ToolName = Annotated[Text, AfterValidator(_tool_name)]


class McpServer(Section):
    command: Command = ()
    url: Annotated[Text, Field(pattern="^https?://")] | None = None
    env: dict[str, str] = Field(default_factory=dict)
    headers: dict[str, str] = Field(default_factory=dict)
    roles: Many[Role] = ("specialist", "planner")
    tools: Many[Text] = ()  # empty means all of the server's tools

    @model_validator(mode="after")
    def _validate(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise invalid("An MCP server needs either a `command` or a `url`.", "See docs/agents.md.")
        return self


class Script(Section):
    run: Text
    description: Text | None = None
    roles: Many[Role] = ("specialist",)


ScriptRule = Annotated[
    Script,
    BeforeValidator(lambda v: {"run": v} if isinstance(v, str) else v, json_schema_input_type=str | Script),
]


class Config(Section):
    agents: dict[str, AgentConfig] = Field(default_factory=dict)
    roles: Roles = Roles()
    limits: Limits = Limits()
    setup: Many[Text] = ()
    caches: Many[Pattern] = ()
    signoff: bool = False
    implies: dict[Pattern, Many[Pattern]] = Field(default_factory=dict)
    merge: dict[Pattern, MergeRule] = Field(default_factory=dict)
    plans: Pattern = "docs/plans"
    prompts: Text = ".rootrun/prompts"
    lessons: Text = ".rootrun/lessons.md"
    notify: Command = ()
    deny: Many[Pattern] = DENY
    mcp: dict[ToolName, McpServer] = Field(default_factory=dict)
    scripts: dict[ToolName, ScriptRule] = Field(default_factory=dict)
    sandbox: AnyCase[Literal["auto", "required", "off"]] = "auto"
    confine: Confine = Confine()
    cluster: ClusterConfig = ClusterConfig()
    forge: ForgeConfig = ForgeConfig()
    forbid: Many[Annotated[Text, AfterValidator(_regex)]] | None = None  # () also turns off the key check

    def with_limits(self, jobs: int | None, budget_usd: float | None) -> "Config":
        return self.model_copy(update={"limits": self.limits.overridden(jobs, budget_usd)})


def load_config(path: Path) -> Config:
    file = YamlFile(path, named=("agents", "implies", "merge", "mcp", "scripts", "env", "headers"))
    agents, roles = file.data.get("agents", {}), file.data.get("roles")
    if isinstance(agents, dict) and isinstance(roles, dict):
        for role, names in roles.items():
            for name in names if isinstance(names, list) else [names]:
                if isinstance(name, str) and name.strip() not in agents:
                    file.report(("roles", role), f"Unknown agent '{name}'.", suggest(name, agents))
    return file.validated(Config)
