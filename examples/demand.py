"""Which properties predict demand? A walk-through with httpx, on a table that is made up here.

Start the service, then run this file. FITYARD_URL and FITYARD_API_KEY apply.
"""

import math
import os
import random
import sys
import uuid
from datetime import date, timedelta

import httpx

SHOPS = {"harbour": 130, "station": 100, "suburb": 70}


def ice_cream_sales():
    """Two years of days in three shops. The last two properties have no effect on what is sold."""
    chance = random.Random(0)
    for number in range(730):
        day = date(2024, 1, 1) + timedelta(number)
        temperature = round(11 - 9 * math.cos(number / 58.1) + chance.gauss(0, 4), 1)
        for shop, usual in SHOPS.items():
            price = chance.choice([2.0, 2.5, 3.0, 3.5])
            demand = usual * (1 + max(temperature - 10, 0) / 12) * (2.5 / price)
            demand *= 1.4 if day.weekday() >= 5 else 1
            yield {
                "day": day.isoformat(),
                "shop": shop,
                "temperature": temperature,
                "price": price,
                "poster": chance.choice(["red", "green", "blue"]),
                "staff": chance.randint(1, 4),
                "sold": round(demand * chance.gauss(1, 0.1)),
            }


key = os.environ.get("FITYARD_API_KEY")
http = httpx.Client(
    base_url=os.environ.get("FITYARD_URL", "http://127.0.0.1:8000") + "/v1",
    headers={"Authorization": f"Bearer {key}"} if key else {},
    timeout=90,
)


def call(method, path, **options):
    response = http.request(method, path, **options)
    if response.is_error:
        sys.exit(response.json()["detail"])
    return response.json()


# 1. Upload. A list of JSON objects is a table too; for a file, pass content=open(name, "rb").
dataset = call("POST", "/datasets", params={"name": "ice cream"}, json=list(ice_cream_sales()))

# 2. Train. Sent again with the same Idempotency-Key, the request would make no second job.
request = {
    "dataset": dataset["id"],
    "target": "sold",
    "learner": {"algorithm": "gbdt"},
    "bounds": [0, None],
}
job = call("POST", "/jobs/train", json=request, headers={"Idempotency-Key": str(uuid.uuid4())})
while job["status"] in ("queued", "running"):
    job = call("GET", f"/jobs/{job['id']}", params={"wait": 60})
if job["status"] != "succeeded":
    sys.exit(f"The job {job['status']}: {job['error']}")

# 3. How good is it? The rows follow a date, so the model was tested on later days.
model = call("GET", f"/models/{job['result']['model']}")
print(model["verdict"])
for warning in model["warnings"]:
    print("Warning:", warning["message"])

# 4. Which properties predict demand? Those without which the error grows.
print("\nThe error grows by this many ice creams when a property is shuffled:")
for each in model["importance"]:
    print(f"  {each['feature']:12} {each['value']:6.1f}")

# 5. What would a hot Saturday bring, at two prices?
saturday = {"day": "2026-07-04", "shop": "harbour", "temperature": 24, "poster": "red", "staff": 2}
rows = [saturday | {"price": price} for price in (2.0, 3.5)]
answer = call("POST", f"/models/{model['id']}/predict", json={"rows": rows, "interval": 0.9})
print()
for row, sold in zip(rows, answer["predictions"], strict=True):
    print(f"At {row['price']:.2f}: {sold['value']:.0f} ({sold['low']:.0f} to {sold['high']:.0f})")
