"""Opens sandboxes for one task, each with a workspace of its own."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pairlab.sandbox.base import ImageSource, Layout, Sandbox
from pairlab.sandbox.setup import Prepared, Recipe, run_setup
from pairlab.scratch import remove_tree, scratch_folder
from pairlab.threads import in_thread, to_completion
from pairlab.vcs.snapshots import Snapshotter
from pairlab.vcs.store import Store


@dataclass(frozen=True)
class OpenSandbox:
    sandbox: Sandbox
    snapshots: Snapshotter


@dataclass(frozen=True)
class Environment:
    recipe: Recipe
    store: Store
    base: str
    prepared: Prepared | None

    @classmethod
    async def prepare(
        cls, recipe: Recipe, store: Store, base: str, tell: Callable[[str], None]
    ) -> Environment:
        """Get the image and run the setup, if either is still needed. `tell` reports slow steps."""
        image = await recipe.sandbox_class.obtain_image(ImageSource(recipe.image, recipe.dockerfile), tell)
        recipe = replace(recipe, image=image)
        await in_thread(recipe.toolchains)
        return cls(
            recipe, store, base, await run_setup(recipe, store, base, tell) if recipe.needs_setup else None
        )

    async def identity(self) -> str:
        """Changes with the toolchain, the image, the network or another run of the setup."""
        recipe = self.recipe
        tools = await recipe.tools_identity()
        return ascii((self.base, recipe.kind, tools, self.prepared, recipe.network or recipe.tests_network))

    @contextlib.asynccontextmanager
    async def open(
        self, tree: str, *, lasting: Path | None = None, keep_changes: bool = False, for_tests: bool = False
    ) -> AsyncIterator[OpenSandbox]:
        """A fresh sandbox whose workspace holds `tree`, and a repository whose one commit is the base.

        A `lasting` folder is left behind, and a workspace that is found in it is used again. With
        `keep_changes`, its files are not put back to `tree`.
        """
        with contextlib.nullcontext(lasting) if lasting else scratch_folder() as folder:
            layout = Layout(
                folder,
                prepared=self.prepared.folder if self.prepared else None,
                image=self.prepared.image if self.prepared else self.recipe.image,
                network=self.recipe.network or (for_tests and self.recipe.tests_network),
                hidden=self.recipe.hidden,
                toolchains=self.recipe.toolchains(),
            )
            sandbox = self.recipe.sandbox_class(layout)
            snapshots = Snapshotter(self.store, sandbox.workspace, folder / "index", self.base)
            try:
                await in_thread(self._fill, sandbox.workspace, snapshots, tree, keep_changes)
                await sandbox.start()
                yield OpenSandbox(sandbox, snapshots)
            finally:
                await to_completion(sandbox.close())
                if not lasting:
                    await in_thread(remove_tree, folder)

    def _fill(self, workspace: Path, snapshots: Snapshotter, tree: str, keep_changes: bool) -> None:
        is_filled = workspace.with_name("filled")
        if self.prepared:
            snapshots.exclude_products(self.prepared.folder / "repo")
        if is_filled.exists() and workspace.is_dir():
            snapshots.carry_on(tree)
            if not keep_changes and snapshots.take().tree != tree:
                snapshots.restore(tree)
            return
        remove_tree(workspace)
        snapshots.forget()
        # The base goes first: a seat's tree may hold links that would lead the copies below astray.
        snapshots.restore(self.base)
        self.store.give_repository(self.base, workspace)
        if self.prepared:
            # Go, cargo and npm keep their caches in the home folder, and must be able to write there.
            remove_tree(workspace.with_name("home"))
            _copy(self.prepared.folder / "home", workspace.with_name("home"))
            for name in self.prepared.products:
                _copy(self.prepared.folder / "repo" / name, workspace / name)
        if tree != self.base:
            snapshots.restore(tree)
        is_filled.touch()


def _copy(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
    elif not target.exists():
        shutil.copy2(source, target, follow_symlinks=False)
