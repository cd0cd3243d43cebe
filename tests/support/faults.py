"""One session as a process of the real command, with something done to it at a chosen moment."""

import contextlib
import fcntl
import os
import select
import signal
import struct
import subprocess
import termios
import time
from dataclasses import dataclass
from pathlib import Path

from pairlab.record.log import LOG_NAME
from tests.support.machine import containers_of
from tests.support.sessions import PAIRLAB

DISK_MEGABYTES = 256
_PATIENCE = 300


@dataclass(frozen=True)
class Moment:
    events: int
    """How many the log holds. With 0, the session's folder has only just appeared."""
    delay: float


class Victim:
    """`pairlab run`, headless or on a terminal of its own."""

    def __init__(self, arguments, session, variables, on_terminal=False):
        self.session, self._terminal = session, None
        self.complaints = Path(variables["TMPDIR"]).with_name("stderr")
        with self.complaints.open("wb") as complaints:
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": complaints}
            command = [*PAIRLAB, *map(str, arguments)]
            if on_terminal:
                self._terminal, far_end = os.openpty()
                fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
                # A session's leader makes a terminal its controlling one by opening it.
                command = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(far_end), *command]
                streams["stdin"] = far_end
            self.process = subprocess.Popen(command, env=variables, start_new_session=True, **streams)
        if on_terminal:
            os.close(far_end)

    def reach(self, moment):
        """Whether it was still at work at that moment."""
        deadline = time.monotonic() + _PATIENCE
        while self._is_at_work() and not (self.session.exists() and self._events() >= moment.events):
            assert time.monotonic() < deadline, "the session stands still"
            self._pass_time(0.002)
        self._pass_time(moment.delay if moment.events else 0)
        return self._is_at_work()

    def hang_up(self):
        os.close(self._terminal)
        self._terminal = None

    def wait(self):
        try:
            return self.process.wait(_PATIENCE)
        finally:
            self.process.kill()

    def _log(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.session / LOG_NAME).read_bytes()
        return b""

    def _events(self):
        return self._log().count(b"\n")

    def _is_at_work(self):
        return self.process.poll() is None and b'"kind":"verdict"' not in self._log()

    def _pass_time(self, seconds):
        """A program whose terminal nobody reads comes to a halt."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if select.select([self._terminal] if self._terminal else [], [], [], left)[0]:
                with contextlib.suppress(OSError):
                    os.read(self._terminal, 65536)


def kill(victim, moment, chance, disk):
    struck = victim.reach(moment)
    victim.process.send_signal(chance.choice([signal.SIGKILL] * 3 + [signal.SIGTERM]))
    return struck


def close_terminal(victim, moment, chance, disk):
    struck = victim.reach(moment)
    victim.hang_up()
    return struck


def remove_container(victim, moment, chance, disk):
    """The first that there is from that moment on, be it a seat's or the judge's."""
    import docker

    while victim.reach(moment):
        for container in chance.sample(found := sorted(containers_of(disk)), len(found)):
            with contextlib.suppress(docker.errors.APIError):
                docker.from_env().api.remove_container(container, force=True)
                return True
    return False


def fill_disk(victim, moment, chance, disk):
    """To the last byte or nearly, and either for an instant or until the command has ended."""
    spare, seconds = chance.choice([0, 0, 50_000]), chance.choice([0.3, 1, _PATIENCE])
    struck = victim.reach(moment)
    with (disk / "filler").open("wb") as filler:
        size = 0
        while (room := os.statvfs(disk)).f_bavail * room.f_frsize > spare + room.f_frsize * bool(spare):
            with contextlib.suppress(OSError):
                os.posix_fallocate(filler.fileno(), size, wanted := room.f_bavail * room.f_frsize - spare)
                size += wanted
    with contextlib.suppress(subprocess.TimeoutExpired):
        victim.process.wait(seconds)
    (disk / "filler").unlink()
    return struck


@contextlib.contextmanager
def small_disk(folder):
    """A file system of its own, so that nothing else on the machine finds its disk full."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MEGABYTES}m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def may_mount(folder):
    with contextlib.suppress(subprocess.CalledProcessError, FileNotFoundError), small_disk(folder):
        return True
    return False
