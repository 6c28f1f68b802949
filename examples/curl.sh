#!/bin/sh
# Ask and wait with curl and jq. Run it twice, and the idempotency key returns the first ask.
set -eu

relay() {
    path=$1
    shift
    curl --silent --show-error --fail --noproxy 127.0.0.1,localhost \
        ${ASKRELAY_API_KEY:+--oauth2-bearer "$ASKRELAY_API_KEY"} \
        "${ASKRELAY_URL:-http://127.0.0.1:8750}$path" "$@"
}

ask=$(relay /v1/asks -H 'Content-Type: application/json' -H 'Idempotency-Key: empty-inbox-1' -d '{
    "prompt": "Your email inbox is empty. Which message would you rather see there?",
    "options": ["All done!", "No messages"],
    "fallback": "No messages",
    "decide_within_seconds": 300
}')

while [ "$(printf %s "$ask" | jq .latest)" = null ]; do
    ask=$(relay "/v1/asks/$(printf %s "$ask" | jq -r .id)?wait=25")
done
printf %s "$ask" | jq -c '.latest | {answer, by}'
