"""One thin adapter per framework: the only code that imports one.

Each has a `backend` module with its `unisample.backends.Framework`, `loaders` that put ours in the
framework's shapes, and `private_api` for any name that the framework does not document.
"""
