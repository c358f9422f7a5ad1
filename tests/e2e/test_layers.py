import re

from tests.support.scenarios import ROOT

SOURCE = ROOT / "src"


def declared_uses():
    uses = {"agent": ["protocol"]}
    for name, rest in re.findall(r"^layer\((\w+)(.*)\)", (SOURCE / "CMakeLists.txt").read_text(), re.M):
        uses[name] = rest.split("LINKS")[0].replace("USES", "").split()
    return uses


def test_a_folder_includes_only_what_it_declares():
    uses = declared_uses()
    assert set(uses) == {folder.name for folder in SOURCE.iterdir() if folder.is_dir()}

    def allowed(name):
        return {name}.union(*map(allowed, uses[name]))

    for path in [*SOURCE.glob("*/*.h"), *SOURCE.glob("*/*.cpp")]:
        text = path.read_text()
        assert set(re.findall(r'#include "(\w+)/', text)) <= allowed(path.parent.name), path
        assert "<cudadebugger.h>" not in text or path.parent.name == "live", path
