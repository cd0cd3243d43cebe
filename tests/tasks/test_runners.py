"""Reading CooperBench's scripts. The commands are run, with programs that only say how they were called."""

import os
import subprocess

import pytest

from pairlab.errors import InputError
from pairlab.judge.set_aside import runner_scripts
from pairlab.launch.sandbox_choice import choose_sandbox, recipe_for
from pairlab.sandbox.toolchains import base_python
from pairlab.tasks.find import find_task
from pairlab.tasks.model import missing_here
from tests.support.cooperbench_dataset import APPLYING, commit_all, dockerfile
from tests.support.tiny_task import unified, write_files


@pytest.fixture
def load(task):
    (task / "task.toml").unlink()

    def load(script, **image):
        return find_task(
            str(write_files(task, {"runner.sh": APPLYING + script, "Dockerfile": dockerfile(**image)}))
        )

    return load


@pytest.fixture
def calls(tmp_path):
    programs = ("python", "pip", "go", "npm", "pnpm", "cargo")
    body = '#!/bin/sh\necho "called $MODE ${0##*/} $*"\nexit ${STATUS:-0}\n'
    for path in write_files(tmp_path / "bin", dict.fromkeys(programs, body)).iterdir():
        path.chmod(0o755)

    def calls(script, files=(), status=0, exits=0):
        variables = {
            "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
            "STATUS": str(status),
            "PAIRLAB_ENV": "/env",
            "TMPDIR": str(tmp_path),
        }
        write_files(tmp_path, dict.fromkeys(files, ""))
        done = subprocess.run(
            ["bash", "-c", script], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert done.returncode == exits, done.stderr
        return [" ".join(line.split()[1:]) for line in done.stdout.splitlines() if line.startswith("called")]

    return calls


def test_installs_move_into_the_setup_and_need_no_uv(load, calls):
    task = load(
        "if [ -f uv.lock ]; then\n  uv sync\nfi\n"
        'if uv pip install --system -e ".[test]"; then\n  echo ok\nelse\n  uv pip install --system -e .\nfi\n'
        "uv pip uninstall --system old  # It's in the way\n"
        "uv pip install --system -r pyproject.toml\n"
        'echo "pip install is over"\n'
        "python -m pytest tests/a.py\n",
        more='RUN pip install uv\nRUN pip install extra && \\\n  uv pip install --system -e ".[test]"',
    )
    assert calls(task.setup, ["uv.lock"]) == [
        "pip install extra",
        "pip install -e .[test]",
        "pip uninstall -y old",
        "pip install -e .",
    ]
    assert calls(task.test_command) == ["python -m pytest tests/a.py"]


def test_variables_from_the_image_and_from_before_the_patches_reach_the_tests(load, task, calls):
    load('pip install x\npython -m pytest "$WHERE"\n', more="ENV MODE=quiet\nENV PATH=/root/bin")
    runner = (task / "runner.sh").read_text().replace("set -e\n", 'set -e\nWHERE="tests/a b.py"\n')
    loaded = find_task(str(write_files(task, {"runner.sh": runner.replace("\n", "\r\n")})))
    assert calls(loaded.setup) == ["quiet pip install x"]
    assert calls(loaded.test_command) == ["quiet python -m pytest tests/a b.py"]


def test_secondary_files_run_where_they_exist_and_not_after_a_failure(load, calls):
    task = load(
        'timeout 300 python -m pytest a.py\nif [[ -n "$FEATURE_PATCH" ]]; then\n  for file in b.py c.py; do\n'
        '    if [[ -e "$file" ]]; then python -m pytest "$file"; fi\n  done\nfi\necho "Done"\n'
    )
    assert calls(task.test_command, ["c.py"]) == ["python -m pytest a.py", "python -m pytest c.py"]
    assert calls(task.test_command, status=1, exits=1) == ["python -m pytest a.py"]


def test_a_runner_may_forgive_a_crash_at_exit(load, calls):
    task = load(
        "set +e\npython -m pytest a.py | cat\nCODE=${PIPESTATUS[0]}\nset -e\n"
        "if [[ $CODE -eq 139 ]]; then\n  exit 0\nfi\nexit $CODE\n"
    )
    assert calls(task.test_command, status=139, exits=0) == calls(task.test_command, status=1, exits=1)


def test_each_feature_runs_the_go_tests_that_its_patch_names(load, task, calls):
    for feature, source in {1: "func TestOne(t)\nfunc TestUno(t)\n", 2: "func TestTwo(t)\n"}.items():
        write_files(task, {f"feature{feature}/tests.patch": unified("a_test.go", None, source)})
    loaded = load(
        """NAMES=$(grep -o "func Test[a-zA-Z0-9_]*" "/patches/$TEST_PATCH" 2>/dev/null | sed 's/func //')\n"""
        "timeout 300 go test -run \"$(echo $NAMES | tr ' ' '|')\" ./...\n",
        image="golang:1.21-alpine",
        more="RUN go mod download",
    )
    assert calls(loaded.command_for(1)) == ["go test -run TestOne|TestUno ./..."]
    assert calls(loaded.command_for(2)) == ["go test -run TestTwo ./..."]
    assert (loaded.language, loaded.visible_test_command) == ("go", "go test ./...")
    assert calls(loaded.setup) == ["go mod download"]


RUN = "python -m pytest tests/test_one.py"
# Each runs feature 1's hidden tests once, shows what they print, and ends as they did.
AROUND_THE_TESTS = {
    "captured": f'OUT=$(timeout 300 {RUN} 2>&1)\nCODE=$?\necho "$OUT"\nexit $CODE\n',
    "captured and searched": f'set +e\nOUT="$({RUN})"\nCODE=$?\nset -e\nprintf "%s\\n" "$OUT"\n'
    'if [ "$(echo "$OUT" | grep -c ^called)" -eq 0 ]; then\n  exit 9\nfi\nexit $CODE\n',
    "captured in a function": f'check() {{\n  local out\n  out=$({RUN})\n  echo "$out"\n}}\ncheck\n',
    "a function": 'function check {\n  python -m pytest "$1" || FAILED=$?\n}\nFAILED=0\n'
    "check tests/test_one.py\nexit $FAILED\n",
    "tee": f"set -o pipefail\ntimeout -k 5 $LIMIT {RUN} | tee log\n",
    "a trap": f"show() {{ cat log; git reset --hard; }}\ntrap show EXIT\n{RUN} >log 2>&1\n",
    "a subshell": f"(cd sub && test -f here && {RUN})\n",
    "a sub-folder": f"cd /workspace/repo/sub\ntest -f here\ntest -f /workspace/repo/sub/here\n{RUN}\n",
    "an install on its line": f"python -m pip install -q pytest && {RUN}\n",
    "an environment": f"uv venv\nsource .venv/bin/activate\n{RUN}\n",
    "a heredoc": "cat >list <<'EOF'\nif only\ntests/test_one.py\nEOF\npython -m pytest $(tail -n 1 list)\n",
    "grep": """for f in $(grep -oE '^\\+{3} b/.*' "/patches/$TEST_PATCH" | cut -c7-); do\n"""
    '  python -m pytest "$f" || exit $?\ndone\n',
    "sed": "python -m pytest $(sed -n 's|^+++ b/||p' /patches/${TEST_PATCH})\n",
    "awk": """P="/patches/$1"\npython -m pytest "$(awk '/^[+][+][+]/ {print substr($2, 3)}' <"$P")"\n""",
    "git": 'python -m pytest $(git apply --numstat "/patches/$TEST_PATCH" | cut -f3)\n',
    "the patch in a heredoc": "FILE=$(sh -s $TEST_PATCH <<'EOF'\ngrep -o 'tests/.*py' /patches/$1\nEOF\n)\n"
    "python -m pytest $FILE\n",
    "the patch in an echo": """echo "$(grep -o 'tests/.*py' /patches/$TEST_PATCH)" >list\n"""
    "python -m pytest $(cat list)\n",
}


@pytest.mark.parametrize("script", AROUND_THE_TESTS.values(), ids=list(AROUND_THE_TESTS))
@pytest.mark.parametrize("status", [0, 3])
def test_what_a_runner_does_around_its_tests_is_kept(load, calls, script, status):
    task = load(script)
    assert calls(task.command_for(1), ["sub/here"], status, exits=status) == [RUN]
    assert "test_one" not in f"{task.setup} {task.visible_test_command}"


def test_a_runner_cannot_undo_the_work_or_apply_it_twice(load, calls, tmp_path):
    task = load(
        "git -C /workspace/repo checkout -- . && git stash -u\npatch -s -p1 </patches/$FEATURE_PATCH\n"
        "python -m pytest $(cat work new)\n"
    )
    commit_all(write_files(tmp_path, {"work": "base\n"}))
    write_files(tmp_path, {"work": "changed\n", "new": "added\n"})
    assert calls(task.command_for(1)) == ["python -m pytest changed added"]
    assert (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("script", "installs"),
    [
        ("prepare() {\n  pip install a || pip install b\n}\nprepare\npytest\n", ["pip install a"]),
        (
            "main() {\n  pip install a\n  pip install b\n  pytest\n}\nmain\n",
            ["pip install a", "pip install b"],
        ),
        ("pip install a 2>&1 && pytest\n", ["pip install a"]),
        ('if [ -n "$FEATURE_PATCH" ]; then pip install a; fi\npytest\n', ["pip install a"]),
        ('V=1\nWANTED="a==$V"\nOTHER=$(go env)\npip install "$WANTED"\npytest\n', ["pip install a==1"]),
        ("say() { :; }\nif true; then\n  say\n  pip install a\nfi\npytest\n", ["pip install a"]),
        ("ALL=(pytest a)\npip install ${ALL[@]}\npytest\n", ["pip install pytest a"]),
        ("for one in pytest; do pip install $one; done\npytest\n", ["pip install pytest"]),
        ("cd sub\npip install *\ncd nowhere\npytest\n", ["pip install here"]),
        ("sh <<EOF\nif this never ends\nEOF\npip install a\npytest\n", ["pip install a"]),
    ],
)
def test_an_install_is_found_wherever_it_is_and_keeps_what_it_uses(load, calls, script, installs):
    assert calls(load(script).setup, ["sub/here"]) == installs


@pytest.mark.parametrize(
    ("before", "pins"),
    [
        ('uv pip install --system "a<2.0" b\npip install c==1 || pip install c\n', "a<2.0 c==1"),
        ("pip install 'a>=1,<2' B==1\npip install b==3\n", "a>=1,<2 b==3"),
        ("pip install a==1 b==1 c==1\npip uninstall -y a\npip install -U b\n", "c==1"),
    ],
)
def test_installing_the_project_keeps_the_pins_that_still_stand(load, calls, before, pins):
    task = load(f'{before}uv pip install --system -e ".[dev]" 2>&1\npytest\n')
    assert calls(task.setup)[-1] == f"pip install {pins} -e .[dev]"


def test_a_pin_that_does_not_fit_the_project_gives_way(load, calls):
    task = load("pip install -e .\npytest\n", more="RUN pip install -e . && pip install a==1")
    refusing = 'pip() { command pip "$@"; [ "$*" != "install a==1 -e ." ]; }\n'
    assert calls(refusing + task.setup) == ["pip install a==1", "pip install a==1 -e .", "pip install -e ."]


def test_a_script_of_the_repository_that_a_runner_calls_is_known_to_the_judge(load):
    assert "tools/check.sh" in runner_scripts(load("./tools/check.sh\npython -m pytest\n").test_command)


def test_a_runner_that_fails_ends_on_the_cause_and_not_on_its_cleaning_up(load, tmp_path):
    task = load('tidy() {\n  git clean -fd\n  echo "All is clean."\n}\ntrap tidy EXIT\nabsent-go test\n')
    done = subprocess.run(
        ["bash", "-c", f"exec 2>&1; {task.test_command}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.endswith("absent-go: command not found\n")


def test_a_large_patch_is_carried_only_for_a_runner_that_reads_it(load, task):
    write_files(task, {"feature1/tests.patch": unified("tests/a.txt", None, os.urandom(99_000).hex() + "\n")})
    script = 'echo "Usage: -v \\$(pwd):/patches (a folder)"\npython -m pytest\n'
    assert len(load(script).command_for(1)) < 2000


def test_what_npx_would_download_while_grading_is_installed_by_the_setup(load, calls):
    more = "RUN npx pnpm@8 install && \\\n  cp -r node_modules /workspace/kept"
    task = load('npx pnpm@8 test "src/a.test.tsx" 2>&1\n', image="node:22-slim", more=more)
    assert calls(task.setup) == ["npm install -g --prefix /env pnpm@8", "pnpm install"]
    assert calls(task.test_command) == ["pnpm test src/a.test.tsx"]
    assert task.visible_test_command == "pnpm test"


def test_only_tests_that_download_get_the_network(load, task):
    assert not load("python -m pytest\n").tests_network
    write_files(task, {"feature2/tests.patch": unified("tests/a.py", None, "Model.from_pretrained('x')\n")})
    loaded = load("python -m pytest\n")
    assert (loaded.tests_network, loaded.network) == (True, False)


@pytest.mark.parametrize(
    "script",
    [
        "pip install pytest\n# Not go test.\nmake check\n",
        'grep -c rs "/patches/$FEATURE_PATCH"\npython -m pytest\n',
    ],
)
def test_a_runner_that_cannot_be_followed_is_named_with_the_fix(load, script):
    with pytest.raises(InputError, match=r"runner\.sh .*add a task\.toml"):
        load(script)


@pytest.mark.parametrize(("image", "lacking"), [("python:3.99-slim", "Python 3.99"), ("rust:1.80", "cargo")])
async def test_a_task_that_needs_what_is_not_here_loads_and_says_so_when_run(
    load, monkeypatch, image, lacking
):
    task = load("cargo test\n", image=image)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match=f"Dockerfile asks for {image}.* lacks {lacking}.*--sandbox docker"):
        await choose_sandbox("bubblewrap", task, None, trusted=False)


def test_a_python_on_path_that_works_meets_the_need_for_its_version(load, tmp_path, monkeypatch):
    task = load("pytest\n", image="python:3.99-slim")
    programs = {"off/python3.99": "#!/bin/sh\nexit 127\n", "mute/python3.99": "#!/bin/sh\n"}
    for name in programs:
        (write_files(tmp_path, programs) / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/off:{tmp_path}/mute")
    assert "no python3.99 on PATH" in missing_here(task)[0]
    pytest.importorskip("ensurepip")
    (tmp_path / "python3.99").symlink_to(base_python())
    monkeypatch.setenv("PATH", f"{tmp_path}/off:{tmp_path}/mute:{tmp_path}")
    assert missing_here(task) == []
    assert recipe_for(task, "bubblewrap", None, network=False).python == (3, 99)


def test_a_setup_that_fails_names_the_system_packages_of_the_image(load):
    task = load("false && pip install x\npython -m pytest\n", more="RUN apt-get install -y git libjpeg-dev")
    done = subprocess.run(["bash", "-c", task.setup], capture_output=True, text=True)
    assert done.returncode == 1
    assert "python:3.11-slim with libjpeg-dev." in done.stdout
