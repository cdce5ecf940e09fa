"""One thin adapter per framework: the only code that imports one.

An adapter module is itself a `unisample.Backend`. It also gives the core `to_numpy` and `copy_of`
for the framework's tensors.
"""
