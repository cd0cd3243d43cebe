import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlab.symbols import parse
from pairlab.symbols.parse import MAX_BYTES, outline, outline_at
from tests.support.tiny_task import tree_of

SOURCES = {
    "a.py": """\
import os.path
from .b import c as d

LIMIT = 3


@register
class Store(Base):
    size: int = 0

    def __init__(self, path):
        self.rows = []

    async def get(
        self,
        key: str,  # why
        default=None,
    ) -> int:
        local = d(key, "unused")  # nor this
        return self.rows[local] + LIMIT
""",
    "a.go": """\
package a

const Limit = 3

type Store[K any] struct {
	rows []int
}

func (s *Store[K]) Get(key, other string,
	more ...int) (int, error) {
	return find(key), nil
}
""",
    "a.rs": """\
use crate::{b::c as d, e};

enum Step { Flip, Crop(u8) }

impl<T> Store<T> {
    pub fn get(&self, key: &str) -> Option<u8> {
        assert!(check(key, 1));
        d(key)
    }
}
""",
    "a.ts": """\
import { c as d } from "./b";

export const find = async (key: string, n = 1): Promise<void> => d(key);

export class Store extends Base {
  constructor(private path: string) {}
  get(key: string, fallback?: number): number {
    return find(key);
  }
}
""",
    "a.jsx": "export default function Page({ title }) {\n  return <Title text={title} />;\n}\n",
}
DEFINITIONS = {
    "a.py": [
        ("LIMIT", "variable", 4, 4),
        ("Store(path)", "class", 7, 20),
        ("Store.size", "field", 9, 9),
        ("Store.__init__(path)", "method", 11, 12),
        ("async Store.get(key: str, default=None) -> int", "method", 14, 20),
        ("Store.rows", "field", 12, 12),
    ],
    "a.go": [
        ("Limit", "variable", 3, 3),
        ("Store", "class", 5, 7),
        ("Store.rows", "field", 6, 6),
        ("Store.Get(key, other string, more ...int) (int, error)", "method", 9, 12),
    ],
    "a.rs": [
        ("Step { Flip, Crop }", "type", 3, 3),
        ("Step.Flip", "field", 3, 3),
        ("Step.Crop(u8)", "field", 3, 3),
        ("Store.get(key: &str) -> Option<u8>", "method", 6, 9),
    ],
    "a.ts": [
        ("async find(key: string, n = 1): Promise<void>", "function", 3, 3),
        ("Store(private path: string)", "class", 5, 10),
        ("Store.constructor(private path: string)", "method", 6, 6),
        ("Store.get(key: string, fallback?: number): number", "method", 7, 9),
        ("Store.path", "field", 6, 6),
    ],
    "a.jsx": [("Page({ title })", "function", 1, 3)],
}


def read(path):
    return outline(path, SOURCES[path].encode())


@pytest.mark.parametrize("path", SOURCES)
def test_definitions_have_a_qualified_name_a_kind_lines_and_a_signature(path):
    found = read(path)
    assert found.is_whole
    assert [(each.label, each.kind, each.first, each.last) for each in found.definitions] == DEFINITIONS[path]


def test_the_innermost_definition_encloses_a_line():
    names = [getattr(read("a.py").enclosing(line), "name", None) for line in (1, 7, 9, 12, 13, 16, 99)]
    assert names == [None, "Store", "Store", "Store.__init__", "Store", "Store.get", None]


@pytest.mark.parametrize(
    ("path", "lines", "names"),
    [
        ("a.py", {19, 20}, {"d", "rows", "LIMIT"}),
        ("a.go", {11}, {"find"}),
        ("a.rs", {7, 8}, {"assert", "check", "d"}),
        ("a.ts", {3, 8}, {"Promise", "d", "find"}),
        ("a.jsx", {2}, {"Title"}),
    ],
)
def test_uses_leave_out_local_variables_strings_and_comments(path, lines, names):
    assert {use.name for use in read(path).uses_on(lines)} == names


@pytest.mark.parametrize("path", SOURCES)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_read_like_a_clean_file(path, encoding):
    assert outline(path.upper(), SOURCES[path].replace("\n", "\r\n").encode(encoding)) == read(path)


def test_bytes_that_are_not_utf8_do_not_hide_a_definition():
    found = outline("a.py", "# café\ndef one(): return 'é'\n".encode("latin-1"))
    assert found.is_whole and found.enclosing(2).name == "one"


@pytest.mark.parametrize(
    ("path", "content"),
    [("a.c", b"int one() {}"), ("a.py", b"\0\1\2"), ("a.py", b"x = 1\n" * MAX_BYTES), ("py", b"x = 1")],
    ids=["another language", "binary", "huge", "no suffix"],
)
def test_a_file_that_cannot_be_read_has_an_empty_outline(path, content):
    assert outline(path, content) == parse.Outline()


def test_half_written_code_still_gives_what_is_whole():
    found = outline("a.py", b"def one():\n    return 1\n\ndef two(:\n")
    assert not found.is_whole and found.enclosing(2).name == "one"


@pytest.mark.parametrize("path", SOURCES)
def test_nesting_that_only_a_generator_writes_is_not_read(path):
    prefix = {"a.go": "package a\nvar x = ", "a.rs": "const X: u8 = "}.get(path, "x = ")
    found = outline(path, f"{prefix}{'(' * 3000}y{')' * 3000};".encode())
    assert found == parse.Outline()


@pytest.mark.parametrize("path", SOURCES)
@given(st.integers(0, 300), st.integers(0, 40), st.text("(){}<>[]:;,.=\n\"'*@ é", max_size=3))
def test_any_damage_gives_definitions_with_lines_in_order(path, start, length, inserted):
    source = SOURCES[path][:start] + inserted + SOURCES[path][start + length :]
    assert all(1 <= found.first <= found.last for found in outline(path, source.encode()).definitions)


def test_threads_share_a_bounded_cache_in_which_a_blob_is_parsed_once(store, tmp_path, monkeypatch):
    monkeypatch.setattr(parse, "_CACHE", parse._OutlineCache())
    tree = tree_of(store, tmp_path, SOURCES | {"copy.py": SOURCES["a.py"]})
    assert outline_at(store, tree, "a.py") is outline_at(store, tree, "copy.py")
    monkeypatch.setattr(parse, "_MOST_NAMES_KEPT", 100)
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda path: outline_at(store, tree, path), [*SOURCES] * 6))
    assert found == [read(path) for path in SOURCES] * 6
    assert 0 < parse._CACHE._size <= 100


def test_tree_sitter_loads_only_when_a_file_is_read():
    code = "import sys, pairlab.symbols.clashes, pairlab.symbols.promises; exit('tree_sitter' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
