# honcho stops everything when one process exits, so run the release step on its own:
#   honcho run askrelay migrate && honcho start web worker flower --port 8750
# Under honcho `web` stays on loopback. Anywhere else a router must reach it, so it needs a key.
release: askrelay migrate
web: [ -n "$HONCHO_PROCESS_NAME" ] || export ASKRELAY_HOST="${ASKRELAY_HOST:-0.0.0.0}"; exec askrelay web
worker: askrelay worker
flower: askrelay flower --port ${PORT:-5555}
