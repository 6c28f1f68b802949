"""The callers' commands. They only speak HTTP, and need the `cli` extra."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

_MOVED = {
    f"{__name__}.{name}": f"{__name__}.sheet.{name}"
    for name in (
        *("cells", "columns", "csv_file", "files", "json_lines_file"),
        *("keys", "report", "rerun", "spreadsheet"),
    )
}


class _OldNames:
    """A released name gives the very module that moved, and only when someone imports it."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, cast(Any, self)) if name in _MOVED else None

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(_MOVED[module.__name__])


sys.meta_path.append(cast(Any, _OldNames()))
