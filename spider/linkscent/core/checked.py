"""Values from users, checked by pydantic, with one readable error."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from linkscent.core.errors import SettingsError


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def check(cls, values: Mapping[str, object], where: str = "", folder: Path | None = None) -> Self:
        """`folder` is where relative paths start."""
        try:
            return cls.model_validate(values, context=folder)
        except ValidationError as error:
            first = error.errors()[0]
            name = ".".join(map(str, first["loc"])).replace("_", "-")
            problem = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                problem = "there is no such setting"
            parts = [where, name, problem[0].lower() + problem[1:]]
            raise SettingsError(": ".join(filter(None, parts)) + ".") from None

    @classmethod
    def given(cls, options: Mapping[str, object]) -> Self:
        """From the options that aren't None."""
        return cls.check(those_given(options))


def those_given(options: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.") from None


def as_fields(table: Mapping[str, object]) -> dict[str, object]:
    """A file may write `max-pages`, as the option is, for the field `max_pages`."""
    return {key.lower().replace("-", "_"): value for key, value in table.items()}
