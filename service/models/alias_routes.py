"""The routes under /v1/aliases."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1/aliases", tags=["aliases"])
