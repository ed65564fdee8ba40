"""Digests of the package's own code, so that a cached result is rebuilt when the code behind it changes.

A module's digest covers every module that it imports, directly or not, late imports included. Comments, docstrings
and layout are left out.
"""

import ast
import functools
from collections.abc import Iterator
from pathlib import Path

from qiqc.core.checksummed import read_checksummed, write_checksummed
from qiqc.core.digests import digest_of
from qiqc.core.records import Record

PACKAGE = Path(__file__).parent.parent


class Module(Record):
    digest: str
    imports: list[str]


class CodeIndex(Record):
    modules: dict[str, Module]  # by dotted name

    def reached_from(self, name: str) -> list[str]:
        """The module and all that it needs. An unknown name is a KeyError, never an empty list."""
        reached: set[str] = set()
        waiting = [name]
        while waiting:
            current = waiting.pop()
            if current not in reached:
                reached.add(current)
                waiting += self.modules[current].imports
        return sorted(reached)

    def digest(self, name: str) -> str:
        return digest_of([self.modules[module].digest for module in self.reached_from(name)])


@functools.cache
def package_sources() -> dict[str, str]:
    """The text of each module of the package, by its path, such as `qiqc/core/code.py`."""
    paths = sorted(PACKAGE.rglob("*.py"))
    return {path.relative_to(PACKAGE.parent).as_posix(): path.read_text(encoding="utf-8") for path in paths}


@functools.cache
def package_digest() -> str:
    """Equal for two installations of the same source files, whatever their versions of Python."""
    return digest_of(package_sources())


def index_code(sources: dict[str, str]) -> CodeIndex:
    names = {path: path.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for path in sources}
    # The top package only offers the public names. Through it, every module would import every other.
    known = set(names.values()) - {PACKAGE.name}
    modules = {}
    for path, source in sources.items():
        tree = ast.parse(source)
        _remove_docstrings(tree)
        imports = sorted(known.intersection(_imported_names(tree)))
        modules[names[path]] = Module(digest=digest_of(ast.dump(tree)), imports=imports)
    return CodeIndex(modules=modules)


def package_index(notes: Path) -> CodeIndex:
    """The index of this package. Parsing it would double the time of a cached run, so it is kept in `notes`."""
    note = notes / f"{package_digest()}.json"
    if remembered := read_checksummed(note):
        return CodeIndex.model_validate(remembered)
    index = _index_package()
    write_checksummed(note, index.as_json())
    return index


@functools.cache
def _index_package() -> CodeIndex:
    return index_code(package_sources())


def _remove_docstrings(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]


def _imported_names(tree: ast.Module) -> Iterator[str]:
    """Every dotted name that an import statement could run, with the packages above it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                parts = (prefix + alias.name).split(".")
                yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))
