"""Programs that are easy to make quadratic. Each has N rows, and asserts N results."""

import random
from collections.abc import Callable, Iterator

from workloads import table

SHAPES: dict[str, Callable[[int], str]] = {}


def shape(rules: Callable[[int], str]) -> None:
    def program(n: int) -> str:
        return f"""\
@service
workflow Main
class Row {{ id int, other int }}
class Out {{ id int, value float? }}
{table("rows", "Row", ({"id": id, "other": other} for id, other in shuffled_pairs(n)))}
{rules(n)}
assert count(Out) == {n}
"""

    SHAPES[rules.__name__] = program


def shuffled_pairs(n: int) -> Iterator[tuple[int, int]]:
    seeded = random.Random(1)
    return zip(seeded.sample(range(n), n), seeded.sample(range(n), n), strict=True)


@shape
def three_way_join(_: int) -> str:
    return """rule join when Row as a when Row as c when Row as b
        where b.id == a.other and c.id == b.other => { record Out { id c.id } }"""


@shape
def band_join(_: int) -> str:
    return """rule join when Row as a when Row as b
        where a.id >= b.other and a.id < b.other + 1 => { record Out { id a.id } }"""


@shape
def moving_sum(_: int) -> str:
    return """rule sum when Row as row => { record Out {
        id row.id, value sum(other for Row where id > row.id - 7 and id <= row.id) } }"""


@shape
def cumulative_sum(_: int) -> str:
    return """rule sum when Row as row
        => { record Out { id row.id, value sum(other for Row where id <= row.id) } }"""


@shape
def either_key(_: int) -> str:
    return """rule join when Row as a when Row as b
        where a.id == b.other or a.other == -1 - b.id => { record Out { id a.id } }"""


@shape
def tie_break(_: int) -> str:
    return """rule take when Row as row where empty(Row
        where other % 9 > row.other % 9 or other % 9 == row.other % 9 and id < row.id)
        => { done row -> record Out { id row.id } }"""


@shape
def highest_first(_: int) -> str:
    return """rule take when Row as row where empty(Row where id > row.id)
        => { done row -> record Out { id row.id } }"""


@shape
def maximum_first(_: int) -> str:
    return """rule take when Row as row where row.id == max(id for Row)
        => { done row -> record Out { id row.id } }"""


@shape
def dependencies(_: int) -> str:
    return """rule take when Row as row where row.id == 0 or exists(Out where id == row.id - 1)
        => { done row -> record Out { id row.id } }"""


@shape
def running_sum(_: int) -> str:
    return """rule take when Row as row
        => { done row -> record Out { id row.id, value sum(other for Row) } }"""


@shape
def rank(_: int) -> str:
    return """rule rank when Row as row
        => { record Out { id count(Row where id < row.id) } }"""


@shape
def capacity_one(_: int) -> str:
    return """agent runner { capacity 1 }
        rule take when Row as row => {
          then turn <- tell runner "Row {{ row.id }}"
          done row -> record Out { id row.id }
        }"""


@shape
def timers(_: int) -> str:
    return """rule take when Row as row => {
          then due <- timer until "2020-01-01T00:00:00Z"
          done row -> record Out { id row.id }
        }"""


@shape
def ledger(_: int) -> str:
    return """ledger book { entry Row partition by id retain 1d }
        rule take when Row as row => {
          then entry <- append Row { id row.id, other row.other } to book
          done row -> record Out { id row.id }
        }"""


def deep_tree(n: int) -> str:
    """N workflows, each the child of the one before."""

    def workflow(name: str, body: str) -> str:
        return f"workflow {name} {{ output result int\n rule begin when started => {{ {body} }} }}"

    names = ["Main", *(f"Level{level}" for level in range(1, n))]
    bodies = [f"then below <- invoke {name} {{}} complete result below + 1" for name in names[1:]]
    return "\n".join(map(workflow, names, [*bodies, "complete result 1"]))


def large_values(n: int) -> str:
    """N steps, each of which sends and records one MiB."""
    return f"""@service
        workflow Main
        class Page {{ n int, text string }}
        agent runner
        rule begin when started => {{ record Page {{ n 0, text "{"x" * 2**20}" }} }}
        rule pass when Page as page where page.n < {n} => {{
          then turn <- tell runner "{{{{ page.text }}}}"
          done page -> record Page from page {{ n page.n + 1 }}
        }}
        assert exists(Page where n == {n})"""


SHAPES.update(deep_tree=deep_tree, large_values=large_values)
