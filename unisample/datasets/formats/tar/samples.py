"""WebDataset's rules: which members of a shard make a sample, and what their columns are called."""

import posixpath
import re
from collections.abc import Iterable

from unisample.datasets.formats.tar.members import Member

Sample = tuple[str, dict[str, Member]]
"""A key, and its members by their extensions in lower case."""

_METADATA = re.compile(r"__[^/]*__($|/)|(.*/)?__MACOSX/")
_MAX_LINKS = 40  # as on Linux


def samples(members: Iterable[Member]) -> list[Sample]:
    """A name up to the first dot of its last part is the key, and the rest the extension."""
    found: list[Sample] = []
    stored: dict[str, Member] = {}
    links = []
    last, fields = None, dict[str, Member]()
    for member in members:
        name = member.name
        if member.link is not None and not member.is_symbolic:  # names the latest such member
            target = stored.get(member.link)
            member = member if target is None else target._replace(name=name)
        stored[name] = member
        base = name.rfind("/") + 1
        dot = name.find(".", base)
        if dot <= base or ("__" in name and _METADATA.match(name)):  # no extension, or hidden
            continue
        key, extension = name[:dot], name[dot + 1 :].lower()
        if key != last:
            last, fields = key, {}
            found.append((key, fields))
        if extension in fields:
            raise ValueError(
                f"{fields[extension].name!r} and {name!r} are both the {extension!r} of one "
                "sample; rename or remove one"
            )
        fields[extension] = member
        if member.link is not None:
            links.append((fields, extension))
    by_path = {posixpath.normpath(name): member for name, member in stored.items()} if links else {}
    for fields, extension in links:
        fields[extension] = _followed(fields[extension], by_path)
    return _joined(found)


def _followed(link: Member, by_path: dict[str, Member]) -> Member:
    member: Member | None = link
    for _ in range(_MAX_LINKS):
        if member is None:
            break
        if member.link is None:
            return member._replace(name=link.name)
        folder = posixpath.dirname(member.name) if member.is_symbolic else ""
        member = by_path.get(posixpath.normpath(posixpath.join(folder, member.link)))
    raise ValueError(
        f"{link.name!r} is a link to {link.link!r}, which is no file in the archive; "
        "write it with tar --dereference"
    )


def _joined(runs: list[Sample]) -> list[Sample]:
    """Members of a key that lie apart are one sample, unless an extension comes twice."""
    if len({key for key, _ in runs}) == len(runs):
        return runs
    whole: dict[str, dict[str, Member]] = {}
    repeated = set()
    for key, fields in runs:
        if not whole.setdefault(key, {}).keys().isdisjoint(fields):
            repeated.add(key)
        whole[key] |= fields
    return [
        (key, fields if key in repeated else whole.pop(key)) for key, fields in runs if key in whole
    ]
