"""Run every program in a folder, with some packages absent, and print their outputs as JSON."""

import contextlib
import io
import json
import runpy
import sys
import traceback
from pathlib import Path

if __name__ == "__main__":
    folder, framework, *absent = sys.argv[1:]
    sys.modules.update(dict.fromkeys(absent))
    if framework == "mindspore":
        import mindspore

        with contextlib.suppress(SystemError):  # its first operation fails under NumPy 2
            mindspore.Tensor([1.0]) + mindspore.Tensor([1.0])
    outputs = {}
    for path in sorted(Path(folder).glob("*.py")):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                runpy.run_path(str(path), run_name="__main__")
            except Exception:
                print(traceback.format_exc())
        outputs[path.stem] = printed.getvalue()
    print(json.dumps(outputs))
