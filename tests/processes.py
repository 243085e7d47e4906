"""Running code in a new interpreter."""

import os
import subprocess
import sys

import fewpix


def python(code, **environment):
    """Without the telemetry opt-outs that this process has set."""
    kept = {name: value for name, value in os.environ.items() if name not in fewpix.TELEMETRY_OFF}
    return subprocess.run([sys.executable, "-c", code], env=kept | environment, capture_output=True, text=True)
