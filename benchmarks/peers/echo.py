"""The least that a FastAPI route can do: the ceiling for any route of such an app."""

from fastapi import FastAPI, Request, Response

app = FastAPI()


@app.post("/")
async def echo(request: Request) -> Response:
    return Response(await request.body(), media_type="application/json")
