"""Call a pickled function on each rank."""

import os
import pickle

from report import FOLDER, write

function, argument = pickle.loads((FOLDER / "call").read_bytes())
write(int(os.environ["RANK"]), function(argument))
