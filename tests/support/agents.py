"""Calling one agent directly, without a drain."""

from contextlib import nullcontext

from rootrun.agents.backends import Services
from rootrun.agents.tools.action import ToolContext
from rootrun.agents.tools.builtin import builtin_tools
from rootrun.agents.turn import TurnContext
from rootrun.config import Limits
from rootrun.record.budget import Budget


def services(log, **limits):
    return Services(log.folder, log, Budget(log, Limits(**limits)), Limits(**limits))


def context(workspace, role):
    return TurnContext(workspace, lambda: nullcontext(builtin_tools(ToolContext(workspace, role))))
