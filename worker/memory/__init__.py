"""Finding past asks: listing, search, recall and totals."""
