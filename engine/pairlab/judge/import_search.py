"""Finds the files of a tree that import a module, or that name a data file."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pairlab.judge.rust.items import lines_of_test_code
from pairlab.vcs.search import CODE, Hit, lines_with_words
from pairlab.vcs.store import Store

NEEDS_NO_IMPORT = (".go", ".java", ".kt", ".cs", ".scala")
"""In these languages, the files of a folder see each other."""

_PYTHON_IMPORT = re.compile(r"(?:from\s+([\w.]+)\s+)?import\s+(.*)")
_LONG_PYTHON_IMPORT = re.compile(r"\bfrom [\w.]+ import\s*\([^)]*\)|\b(?:from|import) (?:.*\\\r?\n)+.*")
_QUOTED_IMPORT = re.compile(
    r"""\b(import|import_module|__import__|require|from|include)\b|^(\w+ )?"\S+"$|^["']\S+["'];$"""
)
_COMMENT = re.compile(r"\s*(//(?!go:embed)|# |\* )")
_TRAILING_COMMENT = re.compile(r"(?<=\S)\s+(//|/\*|#(?![!\[])).*")
_RUST_DOCTEST = re.compile(r'\s*//[/!].*"')
_QUOTED = re.compile(r"""(?<=["'`])[^"'`\s]+(?=["'`])|(?<=go:embed )\S+""")
_EMBED = re.compile(r"\s*//go:embed (.*)")
_PLACEHOLDER = re.compile(r"\$?\{.*?\}|%[sdv]")


def is_go_source(path: str) -> bool:
    return path.endswith(".go") and not path.endswith("_test.go")


def users_of(
    store: Store, tree: str, targets: Collection[str], data: Collection[str], *, in_doctests: bool = False
) -> dict[str, set[str]]:
    """For each target, the files outside it that use it. Those that are `data` are used by being named."""
    words = {
        target: posixpath.basename(target) if target in data else _name_in_code(target) for target in targets
    }
    lines = lines_with_words(store, tree, set(words.values()))
    users: dict[str, set[str]] = {target: set() for target in targets}
    for target in targets:
        for hit in lines[words[target]]:
            is_outside = not f"{hit.path}/".startswith(f"{target}/")
            is_code = _is_code(hit, in_doctests=in_doctests)
            if is_outside and is_code and (target in data or _imports(store, tree, hit, target)):
                is_read = target in data and not in_doctests
                users[target].add(_reader(store, tree, hit) if is_read else hit.path)
    return users


def readers_of(
    store: Store, tree: str, data: Collection[str], old_folders: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each file of code, with each of the data files that it reads by their folder or by a pattern."""
    folders = {name for path in data for name in path.split("/")[:-1]}
    lines = lines_with_words(store, tree, {*folders, "go:embed"} if data else ())
    hits = (hit for found in lines.values() for hit in found if _is_code(hit, in_doctests=True))
    for user, pattern in {(hit.path, one) for hit in hits for one in _patterns_in(hit, folders, old_folders)}:
        pieces = pattern.split("/")
        for path in data:
            parts = path.split("/")
            if len(parts) >= len(pieces) and all(map(fnmatchcase, parts, pieces)):
                yield user, path


def _patterns_in(hit: Hit, names: Collection[str], old_folders: Collection[str]) -> Iterator[str]:
    """Where the line's paths may lead, from the top of the tree. Each must have one of the `names`."""
    here = PurePosixPath(hit.path).parent
    if embedded := _EMBED.match(hit.text):
        yield from (str(here / word.strip('"`').removeprefix("all:")) for word in embedded[1].split())
        return
    for text in _QUOTED.findall(hit.text):
        if any(piece in names for piece in text.split("/")):
            for start in (here, *here.parents):
                pattern = posixpath.normpath(f"{start}/{_PLACEHOLDER.sub('*', text)}")
                # One word, such as "tests", is no proof that the source reads a folder of the base.
                if "/" in text or pattern not in old_folders:
                    yield pattern


def _is_code(hit: Hit, *, in_doctests: bool) -> bool:
    is_doctest = in_doctests and hit.path.endswith(".rs") and _RUST_DOCTEST.match(hit.text)
    return bool(CODE.search(hit.path) and (is_doctest or not _COMMENT.match(hit.text)))


def go_users(store: Store, tree: str, path: str) -> set[str]:
    """The Go files, other than tests, that mention something which this one declares."""
    text = store.read_text(tree, path)
    groups = "".join(re.findall(r"(?ms)^(?:type|var|const) \((.*?)^\)", text))
    names = {*re.findall(r"(?m)^(?:func|type|var|const) (\w+)", text), *re.findall(r"(?m)^\t(\w+)", groups)}
    # The methods of its own types are reached only through those.
    methods = re.findall(r"(?m)^func \((?:\w+ )?\*?(\w+).*?\) (\w+)", text)
    names |= {name for receiver, name in methods if receiver not in names}
    hits = (hit for found in lines_with_words(store, tree, names - {"_"}).values() for hit in found)
    users = {hit.path for hit in hits if is_go_source(hit.path) and not _COMMENT.match(hit.text)}
    return users - {path}


def naming(store: Store, tree: str, path: str) -> set[str]:
    """The files of code with a string that names this file, a folder around it, or a pattern that fits it."""
    parts = path.split("/")
    lines = lines_with_words(store, tree, {*parts, _name_in_code(path)})
    hits = (hit for found in lines.values() for hit in found if CODE.search(hit.path) and hit.path != path)
    return {
        _reader(store, tree, hit)
        for hit in hits
        if not _COMMENT.match(hit.text) and any(_names(text, parts) for text in _QUOTED.findall(hit.text))
    }


def _reader(store: Store, tree: str, hit: Hit) -> str:
    """Rust's inline tests count as the file that they could be moved to."""
    is_inline = hit.path.endswith(".rs") and hit.line in lines_of_test_code(store, tree, hit.path)
    return f"{hit.path.removesuffix('.rs')}/tests.rs" if is_inline else hit.path


def _names(text: str, parts: list[str]) -> bool:
    """Whether the text is a stretch of the path, as `../cases/{name}.json` is of `a/cases/one.json`."""
    if parts[-1].endswith(".py") and "/" not in text:
        text = text.removesuffix(".py").replace(".", "/")
    pieces = [piece for piece in _PLACEHOLDER.sub("*", text).split("/") if piece.strip(".*")]
    return any(piece in parts or piece == _name_in_code(parts[-1]) for piece in pieces) and any(
        all(
            fnmatchcase(part, piece) or _name_in_code(part) == piece
            for part, piece in zip(parts[start:], pieces, strict=False)
        )
        for start in range(len(parts) - len(pieces) + 1)
    )


def _name_in_code(path: str) -> str:
    return CODE.sub("", posixpath.basename(path))


def _imports(store: Store, tree: str, hit: Hit, target: str) -> bool:
    """Whether the line that was found imports `target`, and not another module of the same name."""
    here, parent = posixpath.dirname(hit.path), posixpath.dirname(target)
    name, line = _name_in_code(target), _TRAILING_COMMENT.sub("", hit.text).strip()
    if target.endswith(NEEDS_NO_IMPORT):
        return True
    if hit.path.endswith(".rs"):
        if f"mod {name};" not in line or parent not in (here, hit.path.removesuffix(".rs")):
            return False
        # Rust declares the modules of its tests in the source too.
        lines = (store.read(tree, hit.path) or b"").split(b"\n")
        heading = (near.partition(b"//")[0] for near in lines[max(0, hit.line - 2) : hit.line])
        return not any(b"cfg(test)" in near for near in heading)
    if hit.path.endswith(".py") and not _PYTHON_IMPORT.match(line):
        line = _import_around(store.read_text(tree, hit.path), hit.line) or line
    prefixes = (
        re.match(rf"(.*[./]|){re.escape(name)}(?![\w-])", module) for module in _modules_in(hit.path, line)
    )
    return any(prefix and _leads_to(prefix[1], here, parent) for prefix in prefixes)


def _import_around(source: str, number: int) -> str | None:
    """The Python import of several lines that this line is part of, as one line."""
    source = re.sub(r"#.*", "", source)
    for found in _LONG_PYTHON_IMPORT.finditer(source):
        first = source.count("\n", 0, found.start()) + 1
        if first <= number <= first + found[0].count("\n"):
            return " ".join(re.sub(r"[\\()]", " ", found[0]).split())
    return None


def _modules_in(path: str, line: str) -> list[str]:
    """The modules that a line of this file imports, as they are written."""
    if path.endswith((".py", ".java", ".kt")) and (found := _PYTHON_IMPORT.match(line)):
        start = f"{found[1].removesuffix('.')}." if found[1] else ""
        return [start + name for name in re.findall(r"[\w.*]+", found[2])]
    return re.findall(r"""["'`]([^"'`\s]+)["'`]""", line) if _QUOTED_IMPORT.search(line) else []


def _leads_to(prefix: str, here: str, parent: str) -> bool:
    """Whether an import in the folder `here` reaches into the folder `parent`.

    `prefix` is what stands before a module's name, as in `pkg.`, `..` or `../lib/`.
    """
    if "/" not in prefix:
        dots = len(prefix) - len(prefix.lstrip("."))
        prefix = ("./" + "../" * (dots - 1) if dots else "") + prefix[dots:].replace(".", "/")
    if prefix.startswith("."):
        return posixpath.normpath(posixpath.join(here, prefix)) == (parent or ".")
    last = posixpath.basename(prefix.rstrip("/"))
    # An alias such as @/, or a Go module's path, stands for the top of the project.
    if last in ("", "@", "~") or ("." in prefix and not parent):
        return parent in (here, "", "src", "lib")
    return last == posixpath.basename(parent)
