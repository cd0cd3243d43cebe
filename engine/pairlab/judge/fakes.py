"""Finds what a fake has gained and the real class lacks, so that the source would work in the tests alone."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from pairlab.judge.set_aside import is_test_file
from pairlab.judge.source_changes import definitions_in
from pairlab.symbols.languages.grammar import field, parts, text, walk
from pairlab.symbols.parse import language_of, syntax_tree
from pairlab.vcs.search import lines_with_words
from pairlab.vcs.store import Store

_Members = dict[str, str]
"""Each one's code, by its name."""

_MOST_FILES_READ = 50
_A_DOUBLE = re.compile(r"(?i)fake|mock|stub|spy|dummy")
_WORD_IN_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_COMMENT = re.compile(r'''(?s)""".*?"""|(?:#|//)[^\n]*''')
_BODY = re.compile(r"(?s)\)[^(){}]*?(?:\([^()]*\)\s*)?(?:\{|=>)")
_PYTHON_BODY = re.compile(r"\)( *->[^:]*)?:")
_UNFINISHED = re.compile(r"(?i)\b(not.?(yet.)?implemented|unimplemented|todo\b)")
_DOES_WORK = re.compile(r"\w[(\[]|\b(if|for|while|match)\b|\w\.\w+ ?[-+]?= |\s(in|[-+*/<>]|[<>=!]==?)\s")
_ONLY_A_VALUE = re.compile(
    r"""([\s\[\]{}(),;.'"`0]|\b(return|pass|nil|None|null|undefined|[fF]alse|[tT]rue|Ok|Vec::new)\b|vec!)*"""
)


def only_in_fakes(
    store: Store, tree: str, path: str, before: bytes, after: bytes
) -> tuple[frozenset[str], frozenset[str]]:
    """Of what an edit gives to a fake: what `tree` leaves out or as a stub, and the parameters it ignores."""
    old, found, ignored = _classes(path, before), set[str](), set[str]()
    for fake, members in _classes(path, after).items():
        earlier = old.get(fake, {})
        changed = {
            name: code for name, code in members.items() if code.strip() != earlier.get(name, "").strip()
        }
        shared = {name for name in earlier if not name.startswith(("_", "constructor", "new"))}
        if not (changed and shared):
            continue
        product = _classes_with(store, tree, {*changed, *shared})
        for name, code in changed.items():
            reals = list(_stood_for(fake, shared, name, product))
            theirs = [one[name] for one in product.values() if name in one]
            if name in shared:
                methods = [one[name] for one in reals if name in one]
                lacking, unused = _new_parameters(earlier[name], code, methods)
                found, ignored = found | lacking, ignored | unused
            elif name in earlier or not reals or re.search(rf"\.{name}\b", _without(members, name)):
                # The fake has it for its own use.
                continue
            elif not theirs or (
                _DOES_WORK.search(_split(code)[1]) and _is_left_a_stub(theirs, reals, shared)
            ):
                found.add(name)
    return frozenset(found), frozenset(ignored)


def _stood_for(fake: str, shared: set[str], name: str, product: Mapping[str, _Members]) -> Iterator[_Members]:
    for real, members in product.items():
        common = len(shared & members.keys())
        is_alike = bool(_words(fake) & _words(real)) or (common > 1 and 2 * common >= len(shared))
        # A class that uses the member holds the real thing, and is not that thing.
        is_a_user = re.search(rf"(?<!self)(?<!this)\.{name}\b", _without(members, name))
        if common and (name in members or (is_alike and not is_a_user)):
            yield members


def _is_left_a_stub(theirs: list[str], reals: list[_Members], shared: set[str]) -> bool:
    """An interface is all stubs, and the product may have nothing that implements it."""
    is_implemented = any(not _is_a_stub(real[name]) for real in reals for name in shared & real.keys())
    return is_implemented and all(map(_is_a_stub, theirs))


def _new_parameters(before: str, after: str, reals: list[str]) -> tuple[set[str], set[str]]:
    """A fake's, that the real method lacks, and that it does nothing with."""
    old_head, head = _split(before)[0], _split(after)[0]
    gained = set(re.findall(r"[(,]\s*\**(\w+)", head)) - set(re.findall(r"\w+", old_head))
    built = [_split(code) for code in reals if not _is_a_stub(code) and "**" not in _split(code)[0]]
    if built and all(real.count(",") < head.count(",") for real, _ in built):
        return gained, set()
    heads, bodies = ({word for one in built for word in re.findall(r"\w+", one[part])} for part in (0, 1))
    return set(), gained & (heads - bodies)


def _without(members: _Members, name: str) -> str:
    return "\n".join(
        code.replace(members.get(name, "\0"), "") for one, code in members.items() if one != name
    )


def _classes_with(store: Store, tree: str, names: set[str]) -> dict[str, _Members]:
    paths = {hit.path for hits in lines_with_words(store, tree, names).values() for hit in hits}
    sources = [path for path in paths if language_of(path) and not is_test_file(path)]
    classes: defaultdict[str, _Members] = defaultdict(dict)
    for path in sorted(sources) if len(sources) <= _MOST_FILES_READ else ():
        for name, members in _classes(path, store.read(tree, path) or b"").items():
            if not _A_DOUBLE.search(name) and "__mocks__/" not in path:
                # Go and Rust may spread a type's methods over files.
                classes[name] |= members
    return classes


def _classes(path: str, content: bytes) -> dict[str, _Members]:
    """In JavaScript, an object that holds functions counts as one, and so does a module."""
    lines, classes = content.decode(errors="replace").split("\n"), defaultdict[str, _Members](dict)
    is_script = language_of(path) == "typescript"
    module = posixpath.basename(path).partition(".")[0] if is_script and not is_test_file(path) else ""
    for one in definitions_in(path, content):
        owner = one.owner.rpartition(".")[2] or (module if one.kind == "function" else "")
        if owner and one.kind in ("method", "function", "field") and one.short_name.isidentifier():
            classes[owner][one.short_name] = "\n".join(lines[one.first - 1 : one.last])
    for node in walk(syntax_tree(path, content)) if is_script else ():
        if node.type == "object" and re.search(r"=>|\) ?\{|\.fn\(", text(node)):
            holder = node
            while holder.parent and not field(holder, "name"):
                holder = holder.parent
            entries = {field(one, "key") or field(one, "name"): text(one) for one in parts(node)}
            classes[field(holder, "name")] |= {
                name: code for name, code in entries.items() if name.isidentifier()
            }
    return classes


def _is_a_stub(code: str) -> bool:
    body = _split(code)[1]
    is_short = len(body.strip().strip("}").strip().splitlines()) <= 1
    return bool(_ONLY_A_VALUE.fullmatch(body) or (is_short and _UNFINISHED.search(body)))


def _split(code: str) -> tuple[str, str]:
    """A method's signature, and its body."""
    code = _COMMENT.sub("", code)
    found = (_PYTHON_BODY if re.search(r"\bdef ", code) else _BODY).search(code)
    return (code[: found.start() + 1], code[found.end() :]) if found else (code, "")


def _words(name: str) -> set[str]:
    """By their first letters, so that `log` is like `Logger`."""
    return {word.lower()[:3] for word in _WORD_IN_A_NAME.findall(name)}
