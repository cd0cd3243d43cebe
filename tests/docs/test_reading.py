"""All that the docs show is parsed by the code that it is meant for, and all that they point to exists."""

import json
import re
import shlex
import shutil
import tomllib

import pytest
import typer
from typer.main import get_command

from pairlab.config import load_config
from pairlab.data import validate
from pairlab.delegation.load import read_game
from pairlab.experiments.file import read_file
from pairlab.labelling.codebook import read_codebook
from pairlab.launch.options import SessionOptions
from pairlab.reports.settings import ReportSettings
from pairlab.tasks.find import BUILTIN_FOLDER, find_task
from pairlab.teammates.choice import PoolOptions
from pairlab_tui.app import check_config
from pairlab_tui.cli import app
from pairlab_tui.keys import ACTIONS, PANE_KEYS
from tests.docs.pages import PAGES, ROOT, Block, Page, arguments_of
from tests.support.sessions import read_script

LEDGER = BUILTIN_FOLDER / "ledger"
PAIRLAB = get_command(app)
each_page = pytest.mark.parametrize("page", PAGES, ids=str)


def parse(arguments, *, whole, plugins=()):
    """A command in a sentence need not be `whole`: it may lack its arguments, or its last option's value."""
    command, arguments = PAIRLAB, list(arguments)
    while arguments and hasattr(command, "commands") and not arguments[0].startswith("-"):
        name = arguments.pop(0)
        assert name in command.commands, f"there is no command named {name}"
        command = command.commands[name]
    context = command.context_class(command, help_option_names=["-h", "--help"])
    parameters = command.get_params(context)
    options = [parameter for parameter in parameters if parameter.param_type_name == "option"]
    if not whole and any(
        arguments[-1] in option.opts and not option.is_flag for option in options if arguments
    ):
        arguments.append("VALUE")
    given, extra, _ = command.make_parser(context).parse_args(arguments)
    assert not extra, f"too many arguments: {extra}"
    assert not whole or all(given.get(parameter.name) for parameter in parameters if parameter.required)
    for option in options:
        if (values := given.get(option.name)) and (offered := option.shell_complete(context, "")):
            chosen = (values if isinstance(values, str) else ",".join(values)).split(",")
            known = [*(item.value for item in offered), *plugins]
            assert all(value in known or value.isupper() for value in chosen), f"{chosen} are not in {known}"


def mentions(page):
    """`[--as B]` is optional, and `FILE…` repeats."""
    spans = (re.sub(r"[\[\]…]", "", span) for span in page.spans)
    return [arguments for span in spans if (arguments := arguments_of(span.strip())) is not None]


def plugins_of(page):
    manifests = [tomllib.loads(block.text) for block in page.blocks if block.file_name == "pyproject.toml"]
    return [name for found in manifests for name in found["project"]["entry-points"]["pairlab.protocols"]]


@each_page
def test_every_command_parses(page):
    for command in page.commands:
        if (arguments := arguments_of(command)) is not None:
            parse(arguments, whole=True, plugins=plugins_of(page))
    for arguments in mentions(page):
        parse(arguments, whole=False)


def test_the_commands_in_the_examples_comments_parse():
    texts = [file.read_text() for file in (ROOT / "examples").rglob("*.toml")]
    commands = [command for text in texts for command in re.findall(r"(?m)^# +pairlab (.*)", text)]
    assert commands
    for command in commands:
        parse(shlex.split(command), whole=True)


@pytest.mark.parametrize(
    "line",
    ["rnu", "tasks lst", "demo --fast", "demo now", "run ledger", "report runs --rules lax", "demo --out"],
)
def test_a_wrong_command_is_caught(line):
    with pytest.raises((AssertionError, typer.TyperException)):
        parse(line.split(), whole=True)


def test_the_reference_lists_every_session_option_with_its_flag():
    page = (ROOT / "docs/reference/options.md").read_text()
    listed = re.findall(r"(?m)^\| `(--[\w-]+)[^|]*\| `(\w+)` \|.*\|.*\|$", page)
    expected = [(f"--{name}".replace("_", "-"), name) for name in SessionOptions.model_fields]
    assert sorted(listed) == sorted(expected)


def test_the_reference_lists_every_key_binding():
    page = (ROOT / "docs/reference/options.md").read_text()
    table = page.partition("| Where | Ids |")[2].partition("\n\n")[0]
    listed = {f"pane_{digit}" for digit in PANE_KEYS}
    for row in table.splitlines()[2:]:
        prefixes, names = (re.findall(r"`(\w+)`", cell) for cell in row.split("|")[1:3])
        listed |= {prefix + name for prefix in prefixes or [""] for name in names}
    assert listed == set(ACTIONS)


def load_toml(block, folder, home):
    """A block with only some keys of a task or an experiment is given the rest."""
    fields = tomllib.loads(block.text)
    if "tests" in fields:
        shutil.copytree(LEDGER, folder / "task", dirs_exist_ok=True)
        rest = "" if "name" in fields else 'format = 1\nname = "task"\nlanguage = "java"\n'
        (folder / "task/task.toml").write_text(rest + block.text)
        find_task(str(folder / "task"))
    elif block.file_name == "report.toml":
        validate(ReportSettings, fields, "report.toml")
    elif "codes" in fields:
        (folder / "codebook.toml").write_text(block.text)
        read_codebook(folder / "codebook.toml")
    elif "conditions" in fields:
        (folder / "experiment.toml").write_text(
            ("" if "tasks" in fields else 'tasks = "ledger"\n') + block.text
        )
        read_file(folder / "experiment.toml")
    elif block.file_name != "pyproject.toml":
        (home / "config.toml").write_text(block.text)
        check_config(config := load_config())
        for name, pool in config.pools.items():
            validate(PoolOptions, pool, name)


def load_json(block, folder):
    (path := folder / "block.json").write_text(block.text)
    if block.text.startswith('{"tool"'):
        read_script(path)
    elif "principals" in json.loads(block.text):
        read_game(path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(toml|json|py)", page.text)], ids=str
)
def test_every_file_that_is_shown_loads(page, tmp_path, home):
    for block in page.blocks:
        match block:
            case Block("toml"):
                load_toml(block, tmp_path, home)
            case Block("json"):
                load_json(block, tmp_path)
            case Block("python"):
                compile(block.text, str(page), "exec")


def targets(page):
    for link in page.links:
        name, _, anchor = link.partition("#")
        yield link, (page.path.parent / name).resolve() if name else page.path, anchor


@each_page
def test_every_link_and_path_leads_somewhere(page):
    lost = [
        link
        for link, path, anchor in targets(page)
        if not path.exists() or (anchor and anchor not in Page(path).anchors)
    ]
    code = " ".join([*page.spans, *page.commands])
    ours = r"(?<![\w/])(?:tests/\w+/|engine/|tui/|examples/)[\w./-]*"
    assert lost + [path for path in re.findall(ours, code) if not (ROOT / path).exists()] == []


def test_every_page_can_be_reached_from_the_readme():
    unseen, waiting = {page.path: page for page in PAGES[1:]}, [PAGES[0]]
    while waiting:
        waiting += [unseen.pop(path) for _, path, _ in targets(waiting.pop()) if path in unseen]
    assert list(unseen) == []


def test_the_index_links_to_every_page():
    index = Page(ROOT / "docs/README.md")
    linked = {path for _, path, _ in targets(index)}
    assert [str(page) for page in PAGES[1:] if page != index and page.path not in linked] == []
