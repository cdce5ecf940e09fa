"""What the launched programs share: each rank writes its findings to a file of its own."""

import json
import os
import sys
from pathlib import Path

import psutil

FOLDER = Path(sys.argv[1])


def write(rank, findings):
    own = psutil.Process()
    for process in (own, own.parent()) if "TORCHELASTIC_RUN_ID" in os.environ else (own,):
        listening = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
        assert all(address.endswith("127.0.0.1") for address in listening), listening
    (FOLDER / f"rank{rank}.json").write_text(json.dumps(findings))


def refusal(action):
    try:
        action()
    except (ValueError, TypeError) as error:
        return str(error)
    return "not refused"
