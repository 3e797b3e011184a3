"""Every CPU benchmark in turn, each in a fresh process: `python benchmarks [NAME ...]`.

The first run installs DeepXDE and its backends into `.peers/`, apart from the package.
"""

import subprocess
import sys
from pathlib import Path

ALL = "capacity", "langevin", "adversaries", "equations", "flatness", "store", "features"

for name in sys.argv[1:] or ALL:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
