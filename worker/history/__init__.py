"""Reading past asks back: listing, search, recall and the report."""
