"""A use of each extra, to run where the library has that extra and nothing else."""

import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np

import unisample as us


def vision():
    from PIL import Image

    from unisample import vision
    from unisample.dialects.torchvision.on_numpy import datasets, transforms

    Path("pictures/a").mkdir(parents=True)
    Image.new("RGB", (30, 20)).save("pictures/a/1.jpg")
    loader = us.Loader(us.ImageFolder("pictures", vision.RandomResizedCrop(8)), 1)
    assert loader.peek()["image"].shape == (1, 8, 8, 3)
    loader.show("batch.png")
    assert datasets.ImageFolder("pictures", transforms.ToTensor())[0][0].shape == (3, 20, 30)


def opencv():
    from unisample.dialects.mindspore import vision

    assert vision.Resize(4)(np.zeros((8, 12, 3), np.uint8)).shape == (4, 6, 3)


def arrow():
    Path("a.csv").write_text("x,y\n1,a\n2,b\n")
    us.write(us.CsvDataset("a.csv"), "written")
    assert us.read("written")[1] == {"x": 2, "y": "b"}


def http():
    Path("a.jsonl").write_text('{"x": 1}\n')
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=".")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert us.JsonlDataset(f"http://127.0.0.1:{server.server_port}/a.jsonl")[0] == {"x": 1}
        server.shutdown()


def plot():
    from unisample.comparing.plot import draw

    assert draw(us.compare(us.Loader(range(4), 2), us.Loader(range(4), 2, shuffle=True)))


USES = {use.__name__: use for use in (vision, opencv, arrow, http, plot)}

if __name__ == "__main__":
    USES[sys.argv[1]]()
