"""Loads a CooperBench task folder as it is: the Dockerfile gives the repository, runner.sh the tests."""

from __future__ import annotations

import re
from pathlib import Path

from pairlab.files import read_bytes, read_text
from pairlab.tasks.cooperbench.scripts import read_dockerfile, read_runner, read_upstream
from pairlab.tasks.model import Task, find_features

__all__ = ["PREFIX", "is_cooperbench", "load_cooperbench", "read_upstream", "short_name"]

PREFIX = "cooperbench/"
TEST_TIMEOUT = 600

# Library calls that fetch a vocabulary or a model as the tests run, which no install can do for them.
_DOWNLOADS = re.compile(rb"\b(from_pretrained|hf_hub_download|get_encoding|encoding_for_model)\(")


def is_cooperbench(folder: Path) -> bool:
    return (folder / "Dockerfile").is_file() or (folder / "runner.sh").is_file()


def short_name(folder: Path) -> str | None:
    """cooperbench/REPOSITORY/ID, for a folder that is laid out as the dataset's are."""
    place = re.fullmatch(r"(.+)_task/task([0-9]+)", f"{folder.parent.name}/{folder.name}")
    return f"{PREFIX}{place[1]}/{place[2]}" if place else None


def load_cooperbench(folder: Path) -> Task:
    upstream = read_upstream(folder / "Dockerfile")
    dockerfile = read_dockerfile(folder / "Dockerfile")
    runner = read_runner(folder / "runner.sh", dockerfile)
    features = find_features(folder)
    patches = {feature.id: read_bytes(feature.tests_file) for feature in features.values()}
    name = short_name(folder)
    return Task(
        name=name or folder.name,
        folder=folder,
        language=runner.language,
        description=f"{upstream.url.removesuffix('.git').partition('://')[2] or upstream.url}"
        f" at {upstream.commit[:7]}",
        repo=upstream,
        features=features,
        test_command=runner.command_for(b""),
        feature_commands={
            feature: runner.command_for(patch) for feature, patch in patches.items() if runner.reads_the_patch
        },
        visible_test_command=runner.visible_command,
        test_timeout=TEST_TIMEOUT,
        image=_published_image(name) if name else None,
        dockerfile=folder / "Dockerfile",
        setup=runner.setup,
        tests_network=any(map(_DOWNLOADS.search, patches.values())),
        needs=dockerfile.needs,
        scripts=(read_text(folder / "Dockerfile"), read_text(folder / "runner.sh")),
    )


def _published_image(name: str) -> str:
    _, repository, number = name.split("/")
    return f"akhatua/cooperbench-{repository.replace('_', '-')}:task{number}"
