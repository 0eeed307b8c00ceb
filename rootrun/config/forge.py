"""The `forge` section of rootrun.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from rootrun.base.yamlfile import AnyCase, Many, Section, Text


class ForgeConfig(Section):
    kind: AnyCase[Literal["github", "gitea"]] | None = None
    url: Annotated[Text, Field(pattern="^https?://")] | None = None
    token_env: Annotated[Text, Field(pattern=r"^\w+$")] | None = None
    trust: Many[Text] = ()
