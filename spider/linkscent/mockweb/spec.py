"""The specification of a generated web. docs/evaluating.md describes each field."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeFloat, model_validator

from linkscent.core.bundled import find_toml
from linkscent.core.checked import Checked, as_fields, read_toml


class TopicSpec(Checked):
    pages: int = Field(ge=1, le=10**7)
    hubs: int = Field(default=0, ge=0)
    subjects: tuple[str, ...] = Field(min_length=1)
    words: tuple[str, ...] = Field(min_length=1)
    links: dict[str, NonNegativeFloat] = Field(default_factory=dict)  # the share that goes to each other topic


class WebSpec(Checked):
    random_seed: int = 0
    hosts: int = Field(default=4, ge=1, le=10_000)
    links_per_page: int = Field(default=8, ge=1, le=1000)
    vague_anchors: float = Field(default=0.2, ge=0, le=1)
    phrase: str
    target: str
    start: str
    topics: dict[str, TopicSpec]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in [self.target, self.start, *(other for topic in self.topics.values() for other in topic.links)]:
            if name not in self.topics:
                raise ValueError(f"there is no topic '{name}'")
        for name, topic in self.topics.items():
            if not re.fullmatch("[a-z][a-z0-9-]*", name):
                raise ValueError(f"the topic name '{name}' must be lower-case letters, digits and hyphens")
            if sum(topic.links.values()) > 1 + 1e-9:
                raise ValueError(f"the link shares of '{name}' add up to more than 1")
        return self


def names_a_spec(name: str | Path) -> bool:
    """Whether a mock web's name is a specification's, rather than a source's to replay."""
    suffix = Path(name).suffix.lower()
    return not name or suffix == ".toml" or not (suffix or Path(name).exists())


def read_spec(name: str | Path) -> WebSpec:
    path = find_toml(name, "mock_web")
    return WebSpec.check(as_fields(read_toml(path)), str(path))
