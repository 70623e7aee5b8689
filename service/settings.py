"""Every setting: the variable FITYARD_ followed by the field's name in capitals."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from service.process.access import default_home
from service.process.machine import cores, memory_for_work
from service.tables import ReadLimits


class Settings(BaseSettings, ReadLimits):
    model_config = SettingsConfigDict(
        env_prefix="FITYARD_", env_ignore_empty=True, hide_input_in_errors=True
    )

    home: Path = Field(default_factory=default_home)
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("fityard"))
    cache_seed: Path | None = None
    database_url: str | None = Field(default=None, repr=False)
    api_key: str | None = Field(default=None, repr=False)

    workers: int = Field(default=1, ge=0, le=256)
    threads: int = Field(default_factory=cores, ge=1)
    worker_timeout: float = Field(default=10, gt=0)
    max_attempts: int = Field(default=5, ge=1)
    max_queued_jobs: int = Field(default=1000, ge=1)
    drain_seconds: int = Field(default=20, ge=0)
    heartbeat_file: Path | None = None

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_exception_text: bool = False

    max_upload_bytes: int = Field(default=2**30, ge=1)
    max_upload_seconds: float = Field(default=900, gt=0)
    max_request_bytes: int = Field(default=2**25, ge=1)
    max_predict_rows: int = Field(default=100_000, ge=1)
    max_predict_cells: int = Field(default=5_000_000, ge=1)
    max_memory_bytes: int = Field(default_factory=memory_for_work, ge=1)
    model_cache_bytes: int = Field(default=2**28, ge=0)

    @field_validator("api_key")
    @classmethod
    def _trimmed(cls, key: str | None) -> str | None:
        """A blank key is none, or it would admit whoever sends no key."""
        return (key or "").strip() or None

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.home.absolute() / 'fityard.db'}"

    @property
    def job_threads(self) -> int:
        return max(1, self.threads // max(self.workers, 1))
