"""A real `fewpix serve` process on a free loopback port, or its workbench in this process."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from fewpix.datasets.labelled import read_labelled
from fewpix.page.folder import Folder
from fewpix.page.project import Project
from fewpix.page.start import Start
from fewpix.page.workbench import Workbench


@contextmanager
def serving(*arguments, cwd, port=0, **environment):
    command = [sys.executable, "-m", "fewpix", "serve", *map(str, arguments), "--port", str(port)]
    with subprocess.Popen(command, cwd=cwd, env=os.environ | environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://[\d.:]+", line)))
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                client.process = server
                yield client
        finally:
            server.kill()


def workbench(project, examples=None, encoder="auto", given=None):
    start = Start()
    if given:
        start.add_classifier(given, project)
    if examples:
        start.add_examples(read_labelled(examples))
    (bench := Workbench(Project(project, start.taught), start, encoder)).begin()
    return bench


def read_folder(bench, path):
    bench.open(Folder.at(str(path), lambda _: True, bench.project.folder))
    while bench.busy:
        time.sleep(0.01)
    return bench.snapshot
