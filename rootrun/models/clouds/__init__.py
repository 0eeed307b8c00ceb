"""Company clouds. Each serves the vendors' own protocols, at its own address and with its own credentials."""

from rootrun.models.clouds.azure import Azure
from rootrun.models.clouds.bedrock import Bedrock
from rootrun.models.clouds.cloud import Cloud
from rootrun.models.clouds.vertex import Vertex

CLOUDS: dict[str, type[Cloud]] = {"bedrock": Bedrock, "vertex": Vertex, "azure": Azure}
