"""Damaged files give right rows, or an error that names them.

For a longer run, in an empty folder: `python -m tests.stress.fuzzing 5000 [format ...]`.
"""

import os
import random
import sys
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path

from tests.stress.capped import faults_in
from tests.stress.formats import FORMATS

PIECES = [
    *(bytes([byte]) for byte in b'\0\1\x7f\x80\xff"\n\r,;-9 ({[\\'),
    *(b"\xff\xff\xff\x7f", b"\xff" * 4, b"\xff" * 8, bytes(4), b"9" * 11, b"\xff\xd9", b"\xff\xda"),
]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        # Headers lie at the ends, and seldom among zeros.
        span = range(len(data) + 1)
        places = rng.choices(
            rng.choice([span, span, span[:200], span[-200:]]), k=rng.choice([1, 4])
        )
        at = next((at for at in places if any(data[at : at + 1])), places[0])
        piece = rng.choice([rng.choice(PIECES), rng.randbytes(1)])
        match rng.randrange(10):
            case 0:
                del data[at : rng.choice([at + 1, at + 8, None])]
            case 1:
                data[at:at] = rng.choice([piece, data[at : at + rng.randrange(40)]])
            case 2 | 3 | 4:
                data[at : at + 1] = bytes(
                    byte ^ 1 << rng.randrange(8) for byte in data[at : at + 1]
                )
            case _:
                data[at : at + len(piece)] = piece
    return bytes(data)


def attempt(form, samples, seed):
    """The first seeds leave the samples sound, so those must be read."""
    data, path = samples[seed % len(samples)], Path(form.name).absolute()
    if is_damaged := seed >= len(samples):
        data = form.repair(damaged(data, random.Random(seed)))
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    os.utime(path, (seed, seed))
    try:
        form.check(path, data)
    except ValueError as error:
        told = " ".join([str(error), *getattr(error, "__notes__", ())])
        if not is_damaged or str(path.parent) not in told or len(told) > 2000:
            raise


def main(count, *names):
    warnings.simplefilter("ignore")
    for name in names or FORMATS:
        Path(name).mkdir(exist_ok=True)
        with chdir(name):
            run = partial(attempt, FORMATS[name], FORMATS[name].samples())
            for seed, fault in faults_in(run, range(int(count))).items():
                print(f"{name}, seed {seed}: {fault!r}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
