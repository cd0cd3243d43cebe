import pytest
from hypothesis import given
from hypothesis import strategies as st

from pairlab.errors import InputError
from pairlab.symbols.parse import outline
from pairlab.symbols.promises import candidates, parse_promise, shortfall

REAL = {
    "a.py": "class Store:\n"
    " def get(self, key: str, default: int | None = None, *, deep=False) -> list[int]: ...",
    "a.go": "package a\nfunc (s *Store) Get(key string, n int) (found []int, err error) {}",
    "a.rs": "impl Store { pub fn get(&self, key: &str, n: u8) -> Result<u8, Error> {} }",
    "a.ts": "class Store { async get(key: string, n = 1): Promise<number> {} }",
}


def check(path, text):
    promise = parse_promise(text, path)
    found = candidates(promise, outline(path, REAL[path].encode()))
    return shortfall(promise, found[0]) if found else "absent"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "get(key)"),
        ("a.py", "`store.Store.get(key: str, default: Optional[int]=None) -> List[int]`"),
        ("a.py", "```python\r\ndef get(self, key: 'str', default=None) -> list:\r\n    return []\r\n```"),
        ("a.py", "Store.get(key, *, deep = False):"),
        ("a.py", "get(key, ...)"),
        ("a.go", "func (s *Store) Get(key string, n int) ([]int, error)"),
        ("a.go", "(*Store).Get(k string, count int) -> ([]int, error)"),
        ("a.go", "Store.Get(string, int) ([]int, error) {"),
        ("a.go", "Get(key, n)"),
        ("a.rs", "pub fn get(&self, key: &'a str, n: u8) -> Result<u8,Error>;"),
        ("a.rs", "Store::get(key, n)"),
        ("a.ts", "async get(key: string, n?: number): Promise<number>"),
        ("a.ts", "export const get = async (key: string) => {"),
        ("a.ts", "async Store#get(key: string) -> Promise<number>"),
    ],
)
def test_a_promise_is_kept_however_it_was_typed(path, text):
    assert check(path, text) is None


@pytest.mark.parametrize(
    ("path", "text", "why"),
    [
        ("a.py", "put(key)", "absent"),
        ("a.py", "Cache.get(key)", "absent"),
        ("a.py", "get()", "it also needs key"),
        ("a.py", "get(name)", "it has no parameter name in that place"),
        ("a.py", "get(key, default, deep)", "it has no parameter deep in that place"),
        ("a.py", "get(key='')", "key is not optional"),
        ("a.py", "get(key, default=0)", "default defaults to None, not 0"),
        ("a.py", "get(key: int)", "key is str, not int"),
        ("a.py", "get(key) -> list[str]", "it returns list[int], not list[str]"),
        ("a.py", "async def get(key)", "it is not async"),
        ("a.go", "Get(key string, n int) []int", "it returns []int, error, not []int"),
        ("a.go", "Get(n int, key string)", "it has no parameter n in that place"),
        ("a.rs", "get(key: String, n: u8)", "key is &str, not String"),
        ("a.ts", "get(key: string): number", "it is async"),
    ],
)
def test_a_promise_that_is_not_kept_says_how(path, text, why):
    assert check(path, text) == why


@pytest.mark.parametrize("text", ["", "I will add get", "get(key", "get(" + "a, " * 1000 + ")"])
def test_what_is_no_signature_is_refused_with_an_example(text):
    with pytest.raises(InputError, match=r"write it like Store\.get"):
        parse_promise(text, "a.py")


def test_another_language_is_refused():
    with pytest.raises(InputError, match="only in Python, Go"):
        parse_promise("get(key)", "a.c")


@pytest.mark.parametrize("path", REAL)
@given(st.text("ab(),:*=.<>[]{} &\n-", max_size=12))
def test_any_text_is_read_or_refused(path, text):
    try:
        assert parse_promise(f"get({text})", path).name == "get"
    except InputError as error:
        assert "not a signature" in str(error)
