"""Take `{"file": PATH}`, given in place of a connection's secret."""

from collections.abc import Mapping

from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.runtime.connections.kinds import installed_kinds, secret_fields
from sabar.runtime.connections.validation import InvalidFields, field_problem
from sabar.runtime.security.secret_files import SecretFiles

_LONGEST_PATH = 1000


def mounted_in(provider: str, given: Mapping[str, Json], *, allowed: bool) -> dict[str, str]:
    """The paths, by field."""
    kind, paths = installed_kinds().get(provider), {}
    for field in secret_fields(kind) if kind else ():
        match given.get(field):
            case {"file": str(path), **rest} if not rest and len(path) <= _LONGEST_PATH:
                paths[field] = path.strip()
    if paths and not allowed:
        message = "Only a platform administrator may take a secret from a mounted file"
        raise SabarError("forbidden", message)
    return paths


def contents_of(paths: Mapping[str, str], files: SecretFiles) -> dict[str, Json]:
    """Read the files, so that they are checked as typed secrets would be."""
    contents: dict[str, Json] = {}
    for field, path in paths.items():
        try:
            contents[field] = files.read(path)
        except SabarError as error:
            raise InvalidFields([field_problem(field, (), str(error))]) from None
    return contents
