"""`agent:` seats: the programs that pairlab drives directly, where each is found, and how it is set up."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pairlab.config import ModelOptions, NamedSeat
from pairlab.errors import InputError, install_command, suggest
from pairlab.files import typed_path
from pairlab.llm.checks import MissingKey, has_price
from pairlab.record.settings import AgentSettings, SandboxKind, SeatSettings
from pairlab.sandbox.base import Layout
from pairlab.sandbox.kinds import SANDBOXES
from pairlab.sandbox.setup import Recipe
from pairlab.seats.agents.program import NotInstalled, Program, find_program, variables_for
from pairlab.seats.agents.seat import INSTALLED, AgentSeat, seat_for_agent
from pairlab.seats.spec import SeatChoice, SeatEntry, SeatLoader, SeatSpec, Warn, is_free, no_price_for_limit
from pairlab.session.seat_context import Seat, SeatContext
from pairlab.text.clean import one_line
from pairlab.threads import in_thread

_BUNDLE = "PAIRLAB_AGENT"
_CAN_LISTEN = "python3 -I -c '' 2>/dev/null || perl -MIO::Socket::INET -e 1 2>/dev/null"


@dataclass(frozen=True)
class KnownAgent:
    title: str
    command: str
    driver: str
    extra: str
    bundle: tuple[str, str, str]
    """The package that the extra installs, the folder in it that must be shown, and the program in that."""
    provider: str
    keys: tuple[str, ...]
    base_url: str
    base_url_variable: str
    model_variables: tuple[str, ...]
    settings: tuple[str, ...] = ()
    """Variables that are passed on, and recorded, if they are set."""
    needs_bash: bool = False
    knows_prices: bool = False

    def bundled(self) -> Path | None:
        """Found without importing the package, none of whose code pairlab runs."""
        package, folder, program = self.bundle
        spec = importlib.util.find_spec(package)
        places = (Path(place, folder) for place in (spec and spec.submodule_search_locations) or ())
        return next((place for place in places if (place / program).is_file()), None)

    def location(self) -> str | None:
        bundled = self.bundled()
        return shutil.which(self.command) or (str(bundled / self.bundle[2]) if bundled else None)

    def key_variable(self) -> str | None:
        return next((name for name in self.keys if os.environ.get(name, "").strip()), None)

    @property
    def how_to_install(self) -> str:
        return f"put {self.command} on PATH, or: {install_command(self.extra)}"


KNOWN_AGENTS = {
    "claude-code": KnownAgent(
        title="Claude Code",
        command="claude",
        driver="pairlab.seats.agents.claude_code:ClaudeCodeDriver",
        extra="claude",
        bundle=("claude_agent_sdk", "_bundled", "claude"),
        provider="anthropic",
        keys=("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
        base_url="https://api.anthropic.com",
        base_url_variable="ANTHROPIC_BASE_URL",
        model_variables=("ANTHROPIC_MODEL",),
        settings=(
            *(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("OPUS", "SONNET", "HAIKU")),
            *("CLAUDE_CODE_SUBAGENT_MODEL", "CLAUDE_CODE_EFFORT_LEVEL"),
        ),
        needs_bash=True,
        knows_prices=True,
    ),
    "codex": KnownAgent(
        title="Codex",
        command="codex",
        driver="pairlab.seats.agents.codex:CodexDriver",
        extra="codex",
        bundle=("codex_cli_bin", "", "bin/codex"),
        provider="openai",
        keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
        base_url="https://api.openai.com/v1",
        base_url_variable="OPENAI_BASE_URL",
        model_variables=("CODEX_MODEL", "OPENAI_MODEL"),
    ),
}


@dataclass(frozen=True)
class AgentChoice:
    """A seat's program and its model, with what this machine's variables add."""

    program: KnownAgent
    model: str | None
    """None leaves it to the program."""
    options: ModelOptions

    @classmethod
    def of(cls, agent: AgentSettings) -> AgentChoice:
        assert agent.model
        return cls.parse(agent.model)

    @classmethod
    def parse(cls, options: ModelOptions) -> AgentChoice:
        name, _, model = options.model.partition(":")[2].partition("/")
        if (program := KNOWN_AGENTS.get(name.strip().lower())) is None:
            advice = suggest(name, KNOWN_AGENTS)
            raise InputError(
                f"{options.model!r} names no agent; {advice} (others are seated with acp:COMMAND)"
            )
        return cls(program, model.strip() or None, options)

    @property
    def base_url(self) -> str:
        from_variable = os.environ.get(self.program.base_url_variable, "").strip()
        url = self.options.base_url or from_variable or self.program.base_url
        if not url.lower().startswith(("http://", "https://")):
            raise InputError(f"${self.program.base_url_variable} must start with http:// or https://")
        return url

    @property
    def key_variable(self) -> str:
        return self.options.api_key_env or self.program.keys[-1]

    @property
    def key(self) -> str:
        if self.options.api_key_env is None:
            return "no-key"
        if not (key := os.environ.get(self.options.api_key_env, "").strip()):
            raise MissingKey(f"{self.program.title} needs a key; set {self.options.api_key_env}")
        return key


async def choose_program(agent: AgentSettings, sandbox: SandboxKind, layout: Layout) -> Program:
    """The first copy that runs in the sandbox. Raises InputError, with the fix, if none does."""
    known, problems = AgentChoice.of(agent).program, list[str]()
    needs = [f"{_CAN_LISTEN} || {{ echo it needs python3 or perl; exit 1; }}"]
    needs += ["bash -c true || { echo it needs bash; exit 1; }"] * known.needs_bash
    programs = await in_thread(list, _copies(known, agent, sandbox, layout, problems))
    for program in programs:
        trial = "\n".join([*needs, shlex.join([*program.argv, "--version"])])
        done = await program.try_out(SANDBOXES[sandbox], layout, trial)
        if done.exit_code == 0:
            return program
        problems.append(one_line(done.output, 300) or "it did not start")
    if known.location() is None:
        raise InputError(f"{known.title} is not installed; {known.how_to_install}")
    if SANDBOXES[sandbox].uses_image:
        raise InputError(
            f"{known.title} cannot run in the image {layout.image} ({problems[-1]});"
            " use --sandbox bubblewrap, or an --image that is based on Debian or Ubuntu"
        )
    raise InputError(f"{known.title} cannot run in the sandbox ({problems[0]}); {known.how_to_install}")


def _copies(
    known: KnownAgent, agent: AgentSettings, sandbox: SandboxKind, layout: Layout, problems: list[str]
) -> Iterator[Program]:
    """The image's own, the one on this machine's PATH, and the extra's."""
    on_path = shutil.which(known.command)
    names = [known.command] if SANDBOXES[sandbox].uses_image or not on_path else []
    for name in (*names, *([on_path] if on_path else [])):
        try:
            yield find_program(agent.model_copy(update={"command": (name,)}), sandbox, layout.hidden)
        except NotInstalled:
            continue
        except InputError as error:
            problems.append(str(error))
    if bundled := known.bundled():
        # It lies among pairlab's own packages, so it is shown alone and at another path.
        launcher = f'exec "${_BUNDLE}/{known.bundle[2]}" "$@"'
        yield Program(("/bin/sh", "-c", launcher, known.command), host_files={_BUNDLE: bundled})


class KnownAgentLoader(SeatLoader):
    def parse(self, entry: SeatEntry) -> SeatSpec:
        named = entry.named or NamedSeat(model=entry.text)
        choice = AgentChoice.parse(named)
        known = choice.program
        # The variables are read now, so that an experiment records its model and notices a change.
        from_variables = (os.environ.get(name, "").strip() for name in known.model_variables)
        model = choice.model or next(filter(None, from_variables), None)
        name = next(name for name, other in KNOWN_AGENTS.items() if other is known)
        text = f"agent:{name}/{model}" if model else f"agent:{name}"
        env = {name: os.environ[name] for name in known.settings if os.environ.get(name)} | named.env
        folders = tuple(
            os.path.normpath((entry.folder / typed_path(path)).absolute()) for path in named.folders
        )
        is_priced = bool(named.price or known.knows_prices or not model)
        with contextlib.suppress(InputError):
            is_priced = is_priced or has_price(ModelOptions(model=f"{known.provider}/{model}"))
        return SeatSpec(
            kind="agent",
            text=entry.text if entry.named else text,
            label=text,
            named=named.model_copy(update={"model": text, "env": env, "folders": folders, "prompt": None}),
            prompts=entry.prompts(),
            provider=known.provider,
            is_priced=is_priced,
            is_free=is_free(named),
        )

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        named = spec.named
        assert named
        known = AgentChoice.parse(named).program
        # As for a model, a base URL that a config file names is sent no key that the file does not name.
        key_variable = named.api_key_env or (None if named.base_url else known.key_variable())
        if not (key_variable or named.base_url):
            keys = " or ".join(sorted(known.keys, key=lambda name: not name.endswith("API_KEY")))
            raise MissingKey(f"{known.title} needs a key, as a sandbox has no login of yours; set {keys}")
        if not spec.is_priced and seat.allowance.max_cost is not None:
            raise no_price_for_limit(named)
        agent = AgentSettings(
            command=(known.command,),
            model=named.model_options().model_copy(update={"api_key_env": key_variable}),
            network=bool(named.network),
            **named.model_dump(include={"variables", "env", "folders", "reply_timeout"}),
        )
        _check_variables(agent)
        seat = seat_for_agent(spec, seat, agent, warn)
        if spec.is_priced:
            return seat
        return seat.model_copy(update={"allowance": seat.allowance.model_copy(update={"max_cost": None})})

    async def check(self, seat: SeatSettings, recipe: Recipe, warn: Warn) -> None:
        assert seat.agent
        _check_variables(seat.agent)
        await choose_program(seat.agent, recipe.kind, await recipe.bare_layout(warn))

    def make_seat(self, context: SeatContext) -> Seat:
        assert context.settings.agent
        return AgentSeat(context, AgentChoice.of(context.settings.agent).program.driver)

    def choices(self) -> Iterable[SeatChoice]:
        for name, known in KNOWN_AGENTS.items():
            if known.location():
                key = known.key_variable()
                needs = f"uses {key}" if key else f"needs {known.provider.upper()}_API_KEY"
                yield SeatChoice(INSTALLED, f"agent:{name}", f"{known.title}; {needs}")


def _check_variables(agent: AgentSettings) -> None:
    choice = AgentChoice.of(agent)
    assert choice.key and choice.base_url
    variables_for(agent)
