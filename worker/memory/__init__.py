"""Finding past asks: listing, search, recall, totals and the report."""
