#!/bin/sh
# The main job with curl and jq: upload a table, train, read the verdict, predict, save the report.
# Start the service first. FITYARD_URL and FITYARD_API_KEY apply, as for the command line.
set -eu
table="$(dirname "$0")/../service/example/penguins.csv"

api() {
  route=$1
  shift
  answer=$(curl -sS --fail-with-body ${FITYARD_API_KEY:+-H "Authorization: Bearer $FITYARD_API_KEY"} \
    "${FITYARD_URL:-http://127.0.0.1:8000}/v1/$route" "$@") || { printf '%s\n' "$answer" >&2; exit 1; }
  printf '%s\n' "$answer"
}

# 1. Upload. The answer says how each column was read.
uploaded=$(api datasets --data-binary "@$table")
printf '%s' "$uploaded" | jq -r '.columns[] | "\(.name): \(.type), \(.missing) missing"'

# 2. Train a tree. `wait` holds the answer until the job ends; ask again while it has not.
request=$(printf '%s' "$uploaded" | jq '{dataset: .id, target: "species", learner: {algorithm: "c45"}}')
job=$(api 'jobs/train?wait=60' -d "$request")
while printf '%s' "$job" | jq -e '.finished_at == null' >/dev/null; do
  job=$(api "jobs/$(printf '%s' "$job" | jq -r .id)?wait=60")
done
model=$(printf '%s' "$job" | jq -r '.result.model // error(.error.detail // .status)')

# 3. How good it is, and what it learned.
api "models/$model" | jq -r .verdict
api "models/$model/structure" | jq -r .text

# 4. Predict. null means unknown.
api "models/$model/predict" -d '{"rows": [{"island": "Dream", "bill_length_mm": 50.5,
  "bill_depth_mm": 19.6, "flipper_length_mm": 201, "body_mass_g": 4050, "sex": null, "year": 2007}]}' |
  jq -c '.predictions[0]'

# 5. The same with plots, as one page.
api "models/$model/report" >"$model.html"
echo "The report is in $model.html"
