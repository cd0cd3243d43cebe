import subprocess
import sys

import pytest

from tests.support.model_server import Cut, Fail, ModelServer, Say

PROGRAM = """
import asyncio, os, sys, threading

importers = []

def audit(event, args):
    if event == "import" and args[0].startswith("litellm."):
        importers.append(threading.current_thread())
    if event == "socket.getaddrinfo" and args[0] not in ("127.0.0.1", b"127.0.0.1"):
        print("looked up", args[0], flush=True)
        raise OSError("refused")

sys.addaudithook(audit)

from pairlab.config import ModelOptions
from pairlab.llm import checks, client

assert "litellm" not in sys.modules
client.BASE_DELAY = 0.001

async def ask(model, url):
    reply = await client.ModelClient(ModelOptions(model=model, base_url=url)).complete(
        [{"role": "user", "content": "Go."}], None, on_text=lambda *_: None, on_retry=lambda *_: None
    )
    assert reply.text == "ok"

asyncio.run(ask("openai/llama-3", sys.argv[1]))
asyncio.run(ask("anthropic/claude-sonnet-4-6", sys.argv[2]))
assert importers and threading.main_thread() not in importers
assert "STRAY" not in os.environ
"""


@pytest.mark.slow
def test_litellm_loads_late_off_the_loop_and_leaves_no_trace(tmp_path):
    (tmp_path / ".env").write_text("STRAY=1\n")
    turns = [Fail(500), Cut("half"), Say("ok", "Hm.", [("submit", {})], input_tokens=100)]
    with ModelServer({"llama-3": turns, "claude-sonnet-4-6": turns}) as server:
        command = [sys.executable, "-W", "always::ResourceWarning", "-c", PROGRAM]
        done = subprocess.run(
            [*command, server.url, server.anthropic_url], cwd=tmp_path, capture_output=True, text=True
        )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
