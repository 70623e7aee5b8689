"""The routes under /v2."""

from fastapi import APIRouter

router = APIRouter(prefix="/v2", tags=["open inference"])
