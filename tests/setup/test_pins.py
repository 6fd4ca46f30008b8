import tomllib
from importlib.metadata import requires

from bootstrap.project import CONSTRAINTS, ENGINE, PYPROJECT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def with_dependencies(lines):
    for requirement in map(Requirement, lines):
        if requirement.marker is None or requirement.marker.evaluate({"extra": ""}):
            yield canonicalize_name(requirement.name)
            yield from with_dependencies(requires(requirement.name) or [])


def test_every_dependency_is_pinned():
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    needed = with_dependencies(project["dependencies"] + project["optional-dependencies"]["test"])
    pinned = {line.partition("==")[0] for line in CONSTRAINTS.read_text().splitlines()}
    assert set(needed) - pinned == {ENGINE}
