#!/usr/bin/python3
"""Reshapes a real squeue or sinfo to how it was in the release that the file `release` beside it names.

Before 20.02, -O pads each field to its width, or to 20, and ignores anything else after the colon. A field
that the release lacks is complained of and left out. It shares no code with Cardhour.
"""

import os
import re
import sys
from pathlib import Path

SINCE = {"tres-alloc": "18.08", "gresused": "19.05"}
name, arguments = Path(sys.argv[0]).name, sys.argv[1:]
release = (Path(sys.argv[0]).parent / "release").read_text()
if "-O" in arguments:
    at, fields = arguments.index("-O") + 1, []
    for field, _, rest in (item.partition(":") for item in arguments[at].split(",")):
        if release < SINCE.get(field.lower(), ""):
            print(f"{name}: error: Invalid job format specification: {field}", file=sys.stderr)
        else:
            fields.append(f"{field}:{re.match('[0-9]*', rest)[0] or 20}")
    arguments[at] = ",".join(fields)
os.execv(f"/usr/bin/{name}", [name, *arguments])
