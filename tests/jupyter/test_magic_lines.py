import pytest

from acp_notebook.errors import UsageError
from acp_notebook.exporting.code import output_name
from acp_notebook.jupyter.magics.arguments import parsers, prompt_parser

VARIABLES = {"name": "rows", "n": 2, "line": "mine"}
EXPRESSIONS = [
    "rows[:2]",
    'df[df.name.str.contains("a|b")]',
    "df[df['a b'] > -n]",
    '[{"n": 1}, {"n": n}]',
    '["$name", "{name}", " # ", "it\'s"]',
    'df.query("a -offset > 0 --quiet")',
    r'df[df.a.str.match("\d+\\")]',
    '"a  b".split()',
    "a + b - c",
    "int | None",
    'Literal["it\'s", "b"]',
]


def read(line):
    return prompt_parser().read(line, VARIABLES)


@pytest.mark.parametrize("expression", EXPRESSIONS)
@pytest.mark.parametrize("separator", [" ", "="])
def test_an_expression_arrives_as_typed(expression, separator):
    line = f"--schema list[str] --each{separator}{expression} -o out --timeout {{n}} # don't -o x"
    options = read(line)
    assert (options.schema, options.each) == ("list[str]", expression)
    assert (options.output, options.timeout, options.quiet) == ("out", 2, False)
    assert output_name(line) == "out"
    assert read(f"--schema {expression} # a comment").schema == expression


@pytest.mark.parametrize(
    ("typed", "expression"),
    [
        ("'[1, 2]'", "[1, 2]"),
        ("'[{\"n\": 1}]'", '[{"n": 1}]'),
        (r'"[\"a\"]"', '["a"]'),
        ("$name", "rows"),
        ("{name}", "rows"),
        ("rows[:$n]", "rows[:2]"),
    ],
)
def test_an_expression_may_be_quoted_or_come_from_a_variable(typed, expression):
    assert read(f"--each {typed} --fresh").each == expression


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--each --dry-run", "expected one argument"),
        ("--each rows say hello", "The prompt goes on the lines below"),
        ("--each df[df.a > 1 --fresh", "Check the brackets"),
        ('--each df["a]', "check the quotes"),
    ],
)
def test_a_broken_line_is_explained(line, said):
    with pytest.raises(UsageError, match=said):
        read(line)


def test_flags_and_comments_in_quotes_are_text():
    options = parsers()["connect"].read('"agent --schema a b" --instructions "#" # it\'s mine')
    assert (options.target, options.instructions) == (["agent --schema a b"], "#")


def test_our_own_locals_do_not_hide_the_users_variables():
    assert parsers()["connect"].read("{name} $line", VARIABLES).target == ["rows", "mine"]
