# honcho stops everything when one process exits, so run the release step on its own:
#   honcho run askrelay migrate && honcho start web worker flower --port 8750
release: askrelay migrate
web: askrelay web
worker: askrelay worker
flower: askrelay flower --port $PORT
