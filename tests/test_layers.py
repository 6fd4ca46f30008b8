import ast
from pathlib import Path

import app

FORBIDDEN = {"ui", "PySide6", "shiboken6", "qasync"}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield (node.module or "").partition(".")[0]


def test_app_imports_neither_the_window_nor_qt():
    files = list(Path(app.__file__).parent.rglob("*.py"))
    assert files
    assert [path for path in files if FORBIDDEN & set(imported_packages(path))] == []
