"""An installation's configuration. Each field is also the variable SHIFTWATCH_<FIELD>."""

from functools import cached_property
from pathlib import Path
from typing import Literal

from platformdirs import user_data_path
from pydantic import ByteSize, Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from shiftwatch_backend.files import Limits

MIB = 2**20


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SHIFTWATCH_", env_ignore_empty=True)

    data_dir: Path = Field(
        default_factory=lambda: user_data_path("shiftwatch"),
        description="Events and prepared models, and the database unless it has a URL.",
    )
    database_url: str | None = Field(
        default=None, repr=False, description="Postgres. Default: SQLite in the data folder."
    )
    broker_url: str | None = Field(
        default=None, repr=False, description="Redis. When set, `shiftwatch worker` runs the jobs."
    )
    admin_token: str | None = Field(
        default=None, repr=False, description="Presets the first administrator's token."
    )
    public_url: str = Field(
        default="http://127.0.0.1:8000",
        description="Where browsers find the service, with any path prefix. Default: as served.",
    )

    max_queued_batches: int = Field(
        default=10_000, ge=1, description="Batches of one monitor that may await a verdict."
    )
    max_parallel_uploads: int = Field(
        default=1000, ge=1, description="Uploads that one API process receives at once."
    )
    min_free_bytes: int = Field(
        default=64 * MIB, ge=0, description="Uploads are refused with less free disk than this."
    )

    lease_seconds: float = Field(
        default=15, ge=1, description="How long a silent worker keeps its claim on a job."
    )
    max_attempts: int = Field(
        default=4, ge=1, description="How often a job may crash or be lost before it fails."
    )
    job_seconds: float = Field(default=3600, gt=0, description="The longest that one job may run.")
    stop_seconds: float = Field(
        default=5, ge=0, description="How long a clean stop waits before it hands a job back."
    )
    window_wait_seconds: float = Field(
        default=10, ge=0, description="How long alarms may wait for a window's first toys."
    )
    model_cache_bytes: int = Field(
        default=2048 * MIB, ge=1, description="Prepared models that each lane keeps on its device."
    )

    sign_in_days: float = Field(
        default=14, gt=0, le=400, description="How long a browser stays signed in."
    )
    oidc_issuer: str | None = Field(default=None, description="Turns single sign-on on.")
    oidc_client_id: str = Field(default="shiftwatch", description="As registered at the provider.")
    oidc_client_secret: str | None = Field(
        default=None, repr=False, description="Unset for a public client."
    )
    oidc_scopes: str = Field(default="openid profile email", description="The scopes asked for.")
    oidc_claim: str = Field(default="groups", description="The ID token claim that holds groups.")
    oidc_roles: dict[str, Literal["viewer", "shifter", "expert", "administrator"]] = Field(
        default={}, description="The role of each group, as JSON. The group * is everyone."
    )

    keep_events_days: float | None = Field(
        default=None, gt=0, le=36_500, description="Raw events older than this are deleted."
    )
    keep_events_bytes: ByteSize | None = Field(
        default=None, description="Past this size, such as 500GB, the oldest raw events go."
    )
    heartbeat_url: str | None = Field(
        default=None, repr=False, description="Fetched regularly, as long as batches are judged."
    )
    heartbeat_seconds: float = Field(default=60, ge=1, description="The time between heartbeats.")
    stalled_seconds: float = Field(
        default=120, ge=1, description="Judging has stopped if batches wait this long in vain."
    )
    log_format: Literal["json", "text"] | None = Field(
        default=None, description="Default: text on a terminal, JSON lines elsewhere."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="At debug, successful requests are logged too."
    )

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("public_url")
    @classmethod
    def _without_final_slash(cls, url: str) -> str:
        return url.rstrip("/")

    @field_validator("oidc_roles")
    @classmethod
    def _someone_is_admitted(cls, roles: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        if info.data.get("oidc_issuer") and not roles:
            raise ValueError(
                "Single sign-on would admit nobody. Give groups their roles, as in "
                """SHIFTWATCH_OIDC_ROLES='{"dqm-shifters": "shifter"}'."""
            )
        return roles

    @cached_property
    def limits(self) -> Limits:
        """How large an event file may be."""
        return Limits()

    @property
    def embedded(self) -> bool:
        """Whether `shiftwatch serve` runs the jobs itself."""
        return self.broker_url is None
