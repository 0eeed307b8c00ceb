"""Which models are sent images. A model that cannot see them would reject the whole request."""

import re
from dataclasses import replace

from rootrun.models.messages import History, Message, Result

_SEES = re.compile(
    r"claude|gemini|grok-[4-9]|gpt-(4o|4\.1|[5-9])|pixtral|llava|vision|\dvl\b|-vl\b", re.IGNORECASE
)


def visible_to(model: str, history: History) -> History:
    return history if _SEES.search(model) else [_without_image(message) for message in history]


def _without_image(message: Message) -> Message:
    if isinstance(message, Result) and message.image:
        return replace(message, text=f"{message.text} It cannot be shown to this model.", image=None)
    return message
