"""What all sections of a paper file share."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A TOML table as the user wrote it. An unknown key is a mistake, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
