"""Finds a study's folder, and reads and writes the files that records.py describes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from pairlab.config import data_folder
from pairlab.data import Data
from pairlab.errors import InputError, suggest
from pairlab.experiments.design import folder_name
from pairlab.files import read_toml, typed_path
from pairlab.record.log import is_session
from pairlab.record.side_file import SideFile
from pairlab.session.journal import timestamp
from pairlab.study.file import StudyFile, as_keyword, hash_of, read_file
from pairlab.study.records import FORMAT, Export, ParticipantRecord, Roster

ROSTER_NAME = "study.json"
_MAX_BYTES = 32 * 1024 * 1024

Stored = TypeVar("Stored", bound=Data)


class Study:
    """Every reading comes from the disk, since each participant has a process of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.sessions_folder = self.folder / "sessions"
        self.records_folder = self.folder / "participants"
        self._roster = SideFile(self.folder / ROSTER_NAME, FORMAT, _MAX_BYTES)
        self._files: dict[str, StudyFile] = {}

    @property
    def exists(self) -> bool:
        return self._roster.path.exists()

    def roster(self) -> Roster:
        if (roster := _parse(Roster, self._roster, self._roster.read())) is None:
            raise InputError(f"{self.folder} holds no study; set it up with: pairlab study run FILE")
        return roster

    def change_roster(self, change: Callable[[Roster | None], Roster]) -> Roster:
        return _change(Roster, self._roster, change)

    def version_path(self, version: str) -> Path:
        return self.folder / "versions" / f"{version}.toml"

    def file(self, version: str | None = None) -> StudyFile:
        """The study file with this hash, or else the one in force."""
        version = version or self.roster().version.hash
        if version not in self._files:
            self._files[version] = read_file(self.version_path(version))
        return self._files[version]

    def has_unapplied_edits(self) -> bool:
        """Whether the researcher's file differs from the one in force. One that is gone does not."""
        roster = self.roster()
        with contextlib.suppress(InputError):
            return hash_of(Path(roster.source)) != roster.version.hash
        return False

    def record(self, code: str) -> ParticipantRecord | None:
        file = self.record_file(code)
        return _parse(ParticipantRecord, file, file.read())

    def records(self) -> list[ParticipantRecord]:
        """Of everyone who has consented and not withdrawn, by place."""
        codes = (place.code for place in self.roster().places if place.code)
        return [record for code in codes if (record := self.record(code))]

    def change_record(
        self, code: str, change: Callable[[ParticipantRecord | None], ParticipantRecord]
    ) -> ParticipantRecord:
        return _change(ParticipantRecord, self.record_file(code), change)

    def record_file(self, code: str) -> SideFile:
        return SideFile(self.records_folder / f"{code}.json", FORMAT, _MAX_BYTES)

    def session_folder(self, codes: Iterable[str], position: int) -> Path:
        return self.sessions_folder / f"{'+'.join(sorted(codes))}-{position}"

    def sessions(self) -> list[Path]:
        """Practice and unfinished ones too."""
        return sorted(filter(is_session, self.sessions_folder.glob("*")))

    def note_export(self, path: Path) -> None:
        """So that a withdrawal can name the copies that it does not reach."""
        export = Export(at=timestamp(), path=str(path.resolve()))

        def noted(old: Roster | None) -> Roster:
            old = old or self.roster()
            return old.model_copy(update={"exports": (*old.exports, export)})

        self.change_roster(noted)


def study_named(name: str) -> Study:
    return Study(data_folder() / "studies" / folder_name(name))


def _set_up_study(path: Path) -> Study | None:
    """By its folder, or by its name where no file or folder has that name."""
    place = typed_path(path)
    study = Study(place) if place.exists() or len(place.parts) != 1 else study_named(place.name)
    return study if study.exists else None


def find_file(path: Path) -> Path:
    """The study file that `path` is, that its study was set up from, or that lies alone in it."""
    if study := _set_up_study(path):
        return Path(study.roster().source)
    path = typed_path(path).resolve()
    if not path.is_dir():
        return path
    if len(files := list(path.glob("*.toml"))) != 1:
        raise InputError(
            f"{path} is no study's folder, and holds {len(files)} TOML files; name the study file"
        )
    return files[0]


def study_of(file: Path, name: str | None) -> Study:
    """Where this file's study is or would be. Two files never share one."""
    study = study_named(name or file.stem)
    if study.exists and (source := Path(study.roster().source)) != file and source.exists():
        raise InputError(
            f"the study {study.roster().name!r} was set up from {source}; use that file,"
            f" or give {file} another name at its top"
        )
    return study


def find_study(path: Path) -> Study:
    """A study that was set up, by its file, folder or name. A file that is broken or gone still finds it."""
    if study := _set_up_study(path):
        return study
    file = find_file(path)
    try:
        name = {as_keyword(key): value for key, value in read_toml(file).items()}.get("name")
    except InputError:
        studies = (Study(roster.parent) for roster in data_folder().glob(f"studies/*/{ROSTER_NAME}"))
        rosters = {study: study.roster() for study in studies}
        if len(found := [study for study, roster in rosters.items() if roster.source == str(file)]) == 1:
            return found[0]
        if rosters and not file.exists():
            fix = suggest(str(path), sorted(roster.name for roster in rosters.values()))
            raise InputError(f"{path} is no file, folder or name of a study; {fix}") from None
        raise
    study = study_of(file, name.strip() if isinstance(name, str) else None)
    if not study.exists:
        raise InputError(f"{path} has not been set up; do that with: pairlab study run {path}")
    return study


def _parse(shape: type[Stored], file: SideFile, fields: dict[str, Any]) -> Stored | None:
    try:
        return None if fields.keys() == {"format"} else shape.model_validate(fields)
    except ValueError:
        raise file.damaged() from None


def _change(shape: type[Stored], file: SideFile, change: Callable[[Stored | None], Stored]) -> Stored:
    with file.changing() as fields:
        new = change(_parse(shape, file, fields))
        fields.update(new.model_dump(mode="json"))
    return new
