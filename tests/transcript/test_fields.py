import pytest

from acp_notebook.protocol.v1.form_fields import Field

COLOURS = {
    "type": "array",
    "items": {"anyOf": [{"const": c, "title": c} for c in "rgb"]},
    "maxItems": 2,
}


@pytest.mark.parametrize(
    ("schema", "typed", "value", "wrong", "said"),
    [
        ({"type": "string", "minLength": 2}, "ab", "ab", "a", "length is less than"),
        ({"type": "string", "pattern": "^(a+)+$"}, "aa", "aa", "a" * 99 + "!", "must match"),
        ({"type": "string", "pattern": "(?<=x)"}, "a", "a", "", "is required"),
        ({"type": "string", "format": "email"}, "a@b.c", "a@b.c", "a", "an e-mail address"),
        ({"type": "string", "format": "uri"}, "https://a", "https://a", "a b", "a URL"),
        ({"type": "string", "format": "date"}, "20300131", "2030-01-31", "31/1/30", "a date"),
        ({"type": "string", "enum": ["S", "L"]}, "S", "S", "M", "among S, L"),
        (
            {"type": "integer", "maximum": 5, "minimum": None},
            " 5 ",
            5,
            "6",
            "more than the maximum",
        ),
        ({"type": "number"}, "1e3", 1000.0, "nan", "a number"),
        ({"type": "boolean"}, "No", False, [], "of type boolean"),
        (COLOURS, "r, b", ["r", "b"], ["r", "g", "b"], "number chosen is more"),
    ],
)
def test_typed_text_becomes_a_value_or_a_reason(schema, typed, value, wrong, said):
    field = Field("x", schema, required=True)
    assert field.parse(typed) == value
    with pytest.raises(ValueError, match=said):
        field.parse(wrong)
