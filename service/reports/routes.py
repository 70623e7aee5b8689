"""The routes that give reports."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1", tags=["reports"])
