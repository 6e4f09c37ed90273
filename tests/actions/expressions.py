"""The part of GitHub's expression language that the workflows use. Anything else is an error."""

import json
import re

_TOKEN = re.compile(r"\s*(?:('[^']*'|\d+)|(&&|\|\||[=!]=|[!(),])|([A-Za-z_][\w.-]*))")
_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_FUNCTIONS = {
    "fromJSON": json.loads,
    "contains": lambda whole, part: part in whole,
    "endsWith": str.endswith,
    "cancelled": lambda: False,
    "always": lambda: True,
}


def evaluate(expression, context):
    """Like GitHub's, `&&` and `||` give one of their operands, and a missing property equals ''."""

    def lookup(path):
        first, *rest = path.split(".")
        value = context[first]
        for key in rest:
            value = value.get(key) if isinstance(value, dict) else None
        return "" if value is None else value

    def translate(token):
        literal, operator, path = token.groups()
        return f" {literal or _OPERATORS.get(operator, operator) or f'lookup({path!r})'}"

    assert not _TOKEN.sub("", expression).strip(), expression
    context = {**_FUNCTIONS, **context}
    return eval(f"({_TOKEN.sub(translate, expression)})", {"lookup": lookup})


def expand(value, context):
    """A YAML value with its `${{ }}` filled in. One that is a single expression keeps its type."""
    if isinstance(value, dict):
        return {key: expand(item, context) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    parts = re.split(r"\$\{\{(.*?)\}\}", value, flags=re.DOTALL)
    parts[1::2] = [evaluate(expression, context) for expression in parts[1::2]]
    return parts[1] if parts[::2] == ["", ""] else "".join(map(text, parts))


def text(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def holds(condition, context, *, failed):
    """Whether a job or step with this `if` runs. Only a status function lets it follow a failure."""
    if failed and not re.search(r"(cancelled|always)\(\)", condition or ""):
        return False
    return condition is None or bool(evaluate(condition.removeprefix("${{").removesuffix("}}"), context))
