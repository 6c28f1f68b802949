"""The transactions that move an ask, and the calls to the service between them."""
