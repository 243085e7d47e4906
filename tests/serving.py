"""A real `fewpix serve` process on a free loopback port."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx


@contextmanager
def serving(*arguments, cwd, **environment):
    command = [sys.executable, "-m", "fewpix", "serve", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, cwd=cwd, env=os.environ | environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                client.process = server
                yield client
        finally:
            server.kill()
