import sys
from types import ModuleType

from unisample import program


def test_an_import_means_only_the_modules_that_it_names(monkeypatch, tmp_path):
    for name in "mine", "mine.json", "mine.part":
        module = ModuleType(name)
        module.__file__ = str(tmp_path / f"{name}.py")
        monkeypatch.setitem(sys.modules, name, module)

    def meant(statement):
        return program.own_modules_imported(compile(statement, "", "exec"))

    assert meant("import json") == []
    assert (
        meant("import mine.part as part") == meant("from mine import part") == ["mine", "mine.part"]
    )
    assert meant("from . import json") == ["mine.json"]
