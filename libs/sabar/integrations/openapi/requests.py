"""Turn an operation and its arguments into a request."""

import asyncio
import re
from urllib.parse import quote

from sabar.integrations.openapi.arguments import checked
from sabar.integrations.openapi.bodies import Body
from sabar.integrations.openapi.styles import header_value, path_value, query_pairs
from sabar.sdk import ActionContext, HttpRequest, Json, Operation, SabarError, with_body

_VARIABLE = re.compile(r"\{([^{}]+)\}")


async def request_for(
    world: ActionContext, connection: str, operation: Operation, given: dict[str, Json]
) -> HttpRequest:
    spec, url = operation.spec, served_at(operation)
    body = spec.body and Body(world, spec.body, operation.full_schema["properties"]["body"])
    if body and "body" in given:
        given = given | {"body": await body.with_files_as_text(given["body"])}
    arguments = await asyncio.to_thread(checked, operation, given)
    path, query, cookies = dict[str, str](), list[tuple[str, str]](), list[tuple[str, str]]()
    headers = {"accept": spec.accept} if spec.accept else {}
    for parameter in operation.parameters:
        if (value := arguments.get(parameter.argument, parameter.default)) is None:
            continue
        if parameter.place == "path":
            if isinstance(value, str) and f"'{{{parameter.name}}}'" in url:
                value = value.replace("'", "''")  # In OData's quotes, as in `search(q='{q}')`.
            path[parameter.name] = path_value(parameter, value)
        elif parameter.place == "header":
            headers[parameter.name.lower()] = header_value(parameter, value)
        else:
            pairs = query if parameter.place == "query" else cookies
            pairs += query_pairs(parameter.name, value, parameter)
    if cookies:
        headers["cookie"] = "; ".join(f"{quote(k)}={quote(v, safe=',/=+')}" for k, v in cookies)
    content = None
    if body and "body" in arguments:
        content, headers["content-type"] = await body.content(arguments["body"])
    url = _VARIABLE.sub(lambda variable: path.get(variable[1], variable[0]), url)
    request = HttpRequest(spec.method, url, connection, tuple(query), headers, read_as="auto")
    return with_body(request, content)


def served_at(operation: Operation) -> str:
    """Its URL. The secret goes to the connection's address, and to no other that is described."""
    if operation.url is None:
        name, text = operation.spec.name, operation.spec.server
        message = f"The operation '{name}' is served at {text}, so it needs a connection to there"
        raise SabarError("wrong_connection", message)
    return operation.url


def check_still_a_read(world: ActionContext, operation: Operation) -> None:
    """Refuse a call that was let through as a read, if a refresh has since made it a write."""
    if operation.spec.effect == "write" and not world.writes:
        name = operation.spec.name
        message = f"The operation '{name}' has become a write since this call was planned"
        raise SabarError("is_a_write", message)
