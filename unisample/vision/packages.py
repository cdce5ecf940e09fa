"""The optional packages that images need."""

from importlib.util import find_spec


def require_packages() -> None:
    for module in "PIL", "simplejpeg":
        if find_spec(module) is None:
            raise ModuleNotFoundError(
                f"No module named {module!r}; for images, pip install 'unisample[vision]'"
            )
