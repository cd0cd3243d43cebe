"""Loads a task in pairlab's own format, from its task.toml."""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path

from pydantic import Field, field_validator

from pairlab.data import UserInput, validate
from pairlab.errors import InputError
from pairlab.files import check_format, read_toml
from pairlab.tasks.model import Task, Upstream, find_features

MANIFEST = "task.toml"
FORMAT = 1


class RepoSection(UserInput):
    path: str | None = None
    url: str | None = None
    commit: str | None = None

    @field_validator("commit")
    @classmethod
    def _is_a_hash(cls, commit: str | None) -> str | None:
        if commit is not None and not re.fullmatch(r"[0-9a-fA-F]{7,40}", commit.strip()):
            raise ValueError("give the commit's hash, since a branch or a tag can move")
        return commit and commit.strip().lower()


class EnvironmentSection(UserInput):
    image: str | None = None
    setup: str | None = None
    network: bool = False


class TestsSection(UserInput):
    command: str = Field(min_length=1)
    visible_command: str | None = None
    protect: tuple[str, ...] = ()
    source: tuple[str, ...] = ()
    timeout: float = Field(default=300, gt=0)
    junit: str | None = None

    @field_validator("junit")
    @classmethod
    def _is_in_the_workspace(cls, pattern: str | None) -> str | None:
        if pattern is not None and posixpath.normpath(pattern).split("/")[0] in ("", ".", ".."):
            raise ValueError("give a file or a glob inside the repository, such as reports/*.xml")
        return pattern and posixpath.normpath(pattern)


class Manifest(UserInput):
    format: int = Field(ge=1)
    name: str = Field(min_length=1)
    language: str
    description: str = ""
    repo: RepoSection = RepoSection()
    environment: EnvironmentSection = EnvironmentSection()
    tests: TestsSection


def load_manifest(folder: Path) -> Task:
    path = folder / MANIFEST
    fields = read_toml(path)
    check_format(path, fields, FORMAT)
    manifest = validate(Manifest, fields, str(path))
    return Task(
        name=manifest.name.strip(),
        folder=folder,
        language=manifest.language.strip().lower(),
        description=manifest.description,
        repo=_repo(path, manifest.repo),
        features=find_features(folder),
        test_command=manifest.tests.command,
        visible_test_command=manifest.tests.visible_command or manifest.tests.command,
        test_timeout=manifest.tests.timeout,
        protect=tuple(map(posixpath.normpath, manifest.tests.protect)),
        source_paths=tuple(map(posixpath.normpath, manifest.tests.source)),
        junit=manifest.tests.junit,
        image=manifest.environment.image,
        setup=manifest.environment.setup,
        network=manifest.environment.network,
    )


def _repo(manifest: Path, section: RepoSection) -> Path | Upstream:
    if section.url and section.commit and not section.path:
        is_local = ":" not in section.url
        return Upstream(str(manifest.parent / section.url) if is_local else section.url, section.commit)
    if section.url or section.commit:
        raise InputError(f"{manifest}: [repo] takes either a path, or both a url and a commit")
    repo = Path(os.path.realpath(manifest.parent / (section.path or "repo")))
    if not os.path.isdir(repo):  # noqa: PTH112 (pathlib's raises for a name that is too long)
        raise InputError(
            f"{manifest}: repo.path names {repo}, which is not a folder; put the base tree there"
        )
    if manifest.is_relative_to(repo):
        raise InputError(
            f"{manifest}: repo.path holds the hidden tests too; keep the base in a folder of its own"
        )
    return repo
