"""The base of every table in `snasa.toml`."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from snasa_core.base.errors import choices


class Settings(BaseModel):
    """A frozen table of settings, which refuses an unknown key and suggests the right one."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {choices(key, cls.model_fields)}")
        return values
