from tests.harness.browser import browser, page

__all__ = ["browser", "page"]
