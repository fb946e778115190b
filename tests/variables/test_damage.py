"""Planted mistakes must be reported with their counts, and ordinary work must not."""

import random

import pytest

from acp_notebook import limits
from tests.support.variables import Space

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = """
data = dict(
    id=list(range(100)),
    customer=[n % 4 for n in range(100)],
    price=[str(n % 9) if n % 2 else 'n/a' for n in range(100)],
    weight=[None if n < 10 else n % 5 / 2 for n in range(100)],
    zip=['01234' if n < 7 else '90210' for n in range(100)],
    big=[n % 2 * 300 for n in range(100)],
    flag=['False' if n < 30 else 'True' for n in range(100)],
)
people = dict(customer=[1, 2, 3, 3], name=list('abcd'))
"""
PANDAS = DATA + "df = pd.DataFrame(data); people = pd.DataFrame(people)"
POLARS = DATA + "df = pl.DataFrame(data); people = pl.DataFrame(people)"
COERCED = "50 values of price became missing."
DROPPED = "The join on customer dropped 25 of the 100 rows of df, which found no partner."
DOUBLED = "The join on customer multiplied 25 of the 100 rows of df into 50."
REPEATED = "id was unique, and got 25 repeats."
COERCE = "pd.to_numeric(df['price'], errors='coerce')"


def warnings_of(setup, *runs):
    space = Space(setup)
    space.turn(*runs)
    return space.changes.warnings


def about(name, *sentences):
    return [f"{name}: {each}" for each in sentences]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"df['price'] = {COERCE}", about("df", COERCED)),
        (f"df = df.assign(price={COERCE})", about("df", COERCED)),
        (f"clean = df.assign(price={COERCE})", about("clean", COERCED)),
        (f"clean = df.copy()\nclean['price'] = {COERCE}", about("clean", COERCED)),
        (f"price = {COERCE}", about("price", COERCED)),
        (f"new = pd.DataFrame(data)\nnew.price = {COERCE}", about("new", COERCED)),
        (f"def tidy(df): return df.assign(price={COERCE})\nclean = tidy(df)", about("clean", COERCED)),
        (f"def tidy(df): df['price'] = {COERCE}\ntidy(df)", about("df", COERCED)),
        (f"def tidy():\n global df; df = df.assign(price={COERCE})\ntidy()", about("df", COERCED)),
        (f"for _ in range(2): df['price'] = {COERCE}", about("df", COERCED)),
        (f"df = df.dropna().assign(price={COERCE})", about("df", "45 values of price became missing.")),
        (f"df = df.assign(price={COERCE}).tail(20).reset_index(drop=True)", about("df", "10 values of price became missing.")),
        (f"df = df.assign(price={COERCE}).drop(columns='id').tail(20).reset_index(drop=True)", about("df", "The missing values of price went from 0 to 10.")),
        ("test = df.copy()\nfor part in (df, test): part['price'] = pd.to_numeric(part.price, 'coerce')", about("df", COERCED) + about("test", COERCED)),
        ("parts = [df]\nfor part in parts: part.loc[99, 'weight'] = None", about("df", "1 value of weight became missing.")),
        ("df.loc[98, 'weight'] = None; df.loc[99, 'weight'] = None", about("df", "1 value of weight became missing.") * 2),
        (f"df = df.assign(price={COERCE}, lag=df.id.shift())", about("df", COERCED)),
        ("twice = df[['price', 'price']]\ntwice = twice.replace('n/a', np.nan)", about("twice", COERCED, "50 values of price (2) became missing.")),
        ("df['weight'] = df.weight.map(str)", ["df: The cast of weight from float64 to {text} altered 10 values."]),
        ("df['code'] = df.zip.astype(int)", ["df: The cast of zip from {text} to int64 altered 7 values."]),
        (f"df['number'] = {COERCE}", about("df", "The new column number has 50 missing values in rows where price has none.")),
        ("df['name'] = people['name']", about("df", "The new column name has 96 missing values.")),
        ("df.loc[df.id > 94, 'weight'] = np.nan", about("df", "5 values of weight became missing.")),
        ("df.iloc[95:, 3] = None", about("df", "5 values of weight became missing.")),
        ("df.replace('n/a', np.nan, inplace=True)", about("df", COERCED)),
        ("df[df == 'n/a'] = np.nan", about("df", COERCED)),
        ("df['customer'] = df.customer.map({1: 'a', 2: 'b'})", about("df", "50 values of customer became missing.")),
        ("df['weight'] = df.weight.fillna(1).where(df.id < 97)", about("df", "3 values of weight became missing.")),
        ("df['ratio'] = (df.id + 1) / df.customer", about("df", "The new column ratio has 25 infinite values.")),
        ("df['weight'] **= -1", about("df", "18 values of weight became infinite.")),
        ("df['big'] = df.big.astype('int8')", about("df", "The cast of big from int64 to int8 altered 50 values.")),
        ("df = df.dropna()\ndf['weight'] = df.weight.astype(int)", about("df", "The cast of weight from float64 to int64 altered 36 values.")),
        ("df['zip'] = df.zip.astype(int)", ["df: The cast of zip from {text} to int64 altered 7 values."]),
        ("df['zip'] = '1234567890123456789'\ndf['zip'] = df.zip.astype(float)", ["df: The cast of zip from {text} to float64 altered 100 values."]),
        ("df['flag'] = df.flag.astype(bool)", ["df: The cast of flag from {text} to bool altered 30 values."]),
        ("df.id += 2**53\ndf['id'] = df.id.astype(float)", about("df", "The cast of id from int64 to float64 altered 50 values.", "id was unique, and got 49 repeats.")),
        ("df['id'] = df.id // 2", about("df", "id was unique, and got 50 repeats.")),
        ("df.loc[1, 'id'] = 0", about("df", "id was unique, and got 1 repeat.")),
        ("df = pd.concat([df, df.head(25)])", about("df", REPEATED)),
        ("df = pd.concat([df, df.head(25)]).drop(columns='id')", about("df", "The index was unique, and got 25 repeats.")),
        ("both = df.merge(people, on='customer')", about("both", DROPPED, DOUBLED, REPEATED)),
        ("from pandas import merge\ndf = merge(df, people)", about("df", DROPPED, DOUBLED, REPEATED)),
        ("both = df.merge(people.head(3), how='left')", about("both", "The join on customer found no partner for 25 of the 100 rows of df.")),
        ("both = people.head(3).merge(df, how='right')", about("both", "The join on customer found no partner for 25 of the 100 rows of df.")),
        ("both = df.join(people.head(3).set_index('customer'), on='customer')", about("both", "The join on customer = the index found no partner for 25 of the 100 rows of df.")),
        ("both = df.merge(people.head(3).add_prefix('of_'), 'left', left_on='customer', right_on='of_customer')", about("both", "The join on customer = of_customer found no partner for 25 of the 100 rows of df.")),
        ("print(df.merge(people).id.sum())", [DROPPED, DOUBLED]),
        ("both = df.merge(people); total = both.id.sum(); del both", about("both", DROPPED, DOUBLED, REPEATED)),
    ],
)  # fmt: skip
def test_a_mistake_with_pandas_is_reported(code, expected):
    text = Space(PANDAS)["df.zip.dtype.name"]
    assert warnings_of(PANDAS, code) == [each.format(text=text) for each in expected]


LENIENT = "pl.col('price').cast(pl.Float64, strict=False)"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (f"df = df.with_columns({LENIENT})", about("df", COERCED)),
        (f"clean = df.sort('big').with_columns({LENIENT})", about("clean", COERCED)),
        (f"clean = df.head(20).with_columns({LENIENT})", about("clean", "10 values of price became missing.")),
        ("df = df.with_columns(pl.col('big').cast(pl.Int8, wrap_numerical=True))", about("df", "The cast of big from Int64 to Int8 altered 50 values.")),
        (f"df = df.with_columns(number={LENIENT})", about("df", "The new column number has 50 missing values in rows where price has none.")),
        ("df[99, 'weight'] = None", about("df", "1 value of weight became missing.")),
        ("df = df.with_columns(pl.col('weight') ** -1)", about("df", "18 values of weight became infinite.")),
        ("df = df.with_columns(x=1 / pl.col('weight'))", about("df", "The new column x has 18 infinite values.")),
        ("df = df.with_columns(pl.col('weight').cast(pl.Int64))", about("df", "The cast of weight from Float64 to Int64 altered 36 values.")),
        ("df = df.with_columns(pl.col('zip').cast(pl.Int64))", about("df", "The cast of zip from String to Int64 altered 7 values.")),
        ("df = df.with_columns(pl.col('id') // 2)", about("df", "id was unique, and got 50 repeats.")),
        ("df.extend(df.head(25))", about("df", REPEATED)),
        ("both = df.join(people, on='customer')", about("both", DROPPED, DOUBLED, REPEATED)),
        ("both = df.join(people.head(3), on=pl.col('customer'), how='left')", about("both", "The join on customer found no partner for 25 of the 100 rows of df.")),
    ],
)  # fmt: skip
def test_a_mistake_with_polars_is_reported(code, expected):
    assert warnings_of(POLARS, code) == expected


@pytest.mark.parametrize(
    ("setup", "code"),
    [
        (PANDAS, "df = df.sort_values('big').reset_index(drop=True).assign(double=lambda t: t.weight * 2)"),
        (PANDAS, "df.sort_values('big', inplace=True, ignore_index=True)"),
        (PANDAS, "df = df[df.id > 4].reset_index(drop=True).assign(one=1)"),
        (PANDAS, "df = df.sample(100, replace=True, random_state=0)"),
        (PANDAS, "df['weight'] = df.weight.round().astype('Int64')"),
        (PANDAS, "df['trend'] = df.id.rolling(5).mean(); lagged = df.shift()"),
        (PANDAS, "both = people.head(3).merge(df, how='left', validate='1:m')"),
        (PANDAS, "ids = df.id; table = pd.DataFrame(dict(id=ids, weight=data['weight']))"),
        (PANDAS, "df.columns = df.columns.str.upper(); other = df.add_prefix('x')"),
        (PANDAS, "wide = df.pivot_table(index='id', columns='price', values='big').reset_index(); common = df.mode()"),
        (PANDAS, "for name in df.select_dtypes(float): df[name + '_log'] = np.log1p(df[name])"),
        (PANDAS, "df['id'] = df.id.clip(5, 50)"),
        (POLARS, "spread = df.group_by('id').agg(pl.col('big').std())"),
        (PANDAS, "df['big'] = df.big > 0"),
        (PANDAS, "df['zip'] = df.zip.str.len()"),
        (PANDAS, "df['big'] = df.big.astype('int16'); df['note'] = None"),
        (PANDAS, "spread = df.groupby('id').weight.std().reset_index().head(50); stats = df.describe()"),
        (PANDAS, "df = pd.DataFrame(dict(id=[1] * 100, price=[None] * 100))"),
        (PANDAS, "blank = pd.DataFrame(index=df.index, columns=df.columns)"),
        (PANDAS, "both = df.merge(pd.DataFrame(dict(customer=range(5), name=[None] * 5)), how='left')"),
        (PANDAS, "pairs = people.head(2)[['customer']].merge(df, how='cross').shape"),
        (PANDAS, "df['tags'] = [[n] for n in range(100)]; df = pd.concat([df[['tags']]] * 2, ignore_index=True)"),
        (POLARS, "df = df.sort('big').with_columns(pl.col('weight') * 2)"),
        (POLARS, "kept = df.join(people, on='customer', how='semi')"),
        (POLARS, "spread = df.group_by('id').agg(pl.col('weight').mean()).head(50)"),
    ],
)  # fmt: skip
def test_ordinary_work_gives_no_warning(setup, code):
    assert warnings_of(setup, code) == []


def test_each_change_has_its_own_warnings_and_each_run_is_told_of_its_own():
    space = Space(PANDAS)
    space.turn(f"df['price'] = {COERCE}", "both = df.merge(people)")
    warnings = {each.name: each.warnings for each in space.changes.variables}
    assert warnings == {"df": [COERCED], "both": [DROPPED, DOUBLED, REPEATED]}
    assert space.runs[0].warnings == about("df", COERCED)
    assert space.runs[1].warnings == about("both", DROPPED, DOUBLED, REPEATED)


def test_a_warning_does_not_outlast_what_it_says():
    mistake = f"clean = df.assign(price={COERCE})"
    assert warnings_of(PANDAS, mistake, "clean.head()", "clean = df.copy()") == []
    filled = warnings_of(PANDAS, mistake, "clean = clean.fillna(0)")
    assert filled == about("clean", f"{COERCED} None is missing now.")
    spread = warnings_of(PANDAS, mistake, "total = clean.price.sum()", "clean = df.copy()")
    assert spread == about("clean", COERCED)


def test_code_that_fails_halfway_is_checked_too():
    space = Space(PANDAS)
    with pytest.raises(KeyError):
        space.turn("for name in ['price', 'nope']: df[name] = pd.to_numeric(df[name], 'coerce')")
    assert space.runs[0].warnings == about("df", COERCED)


def test_looking_changes_no_result_and_computes_nothing_lazy():
    setup = f"""{POLARS}
calls = []
lazy = df.lazy().map_batches(lambda frame: calls.append(1) or frame)
raw = np.ones((3, 1)); view = pd.DataFrame(raw, copy=False)
key = pl.col('customer').map_batches(lambda column: calls.append(2) or column, pl.Int64, is_elementwise=True)
"""
    code = "view.iloc[0, 0] = 5; both = lazy.join(people.lazy(), on='customer')\n"
    code += "keyed = df.join(people, on=key).height"
    space, twin = Space(setup), Space(setup)
    original = space["pl.DataFrame.join"]
    space.turn(code)
    twin.user(code)
    assert space["calls, raw.tolist(), keyed"] == twin["calls, raw.tolist(), keyed"]
    assert space["pl.DataFrame.join"] is original
    assert space.changes.warnings == [
        "A join was not fully checked for damage: its key is computed."
    ]


def test_a_check_that_has_to_stop_says_so(monkeypatch):
    monkeypatch.setattr(limits, "DAMAGE_CELLS", 0)
    monkeypatch.setattr(limits, "DAMAGE_SECONDS", 0)
    monkeypatch.setattr("acp_notebook.damage.allowance._MARGIN", 0)
    too_long = "was not fully checked for damage: that would take too long."
    assert warnings_of(PANDAS, f"df['price'] = {COERCE}") == [f"df: It {too_long}"]
    assert f"both: The join on customer {too_long}" in warnings_of(
        PANDAS, "both = df.merge(people)"
    )


def counted_by_loops(left, right, how, nulls_match):
    """Returns the sentences for a join, from nested loops over its keys."""
    sentences = []
    for name, own, other in (("a", left, right), ("b", right, left)):
        partners = [sum(k == o and (nulls_match or k is not None) for o in other) for k in own]
        rows = f"of the {len(own)} rows of {name}"
        if how == {"a": "right", "b": "left"}[name]:
            continue
        if (lone := partners.count(0)) and how == "inner":
            sentences.append(f"The join on k dropped {lone} {rows}, which found no partner.")
        elif lone:
            sentences.append(f"The join on k found no partner for {lone} {rows}.")
        many = [count for count in partners if count > 1]
        if many and name == "ab"[how == "right"]:
            sentences.append(f"The join on k multiplied {len(many)} {rows} into {sum(many)}.")
    return sentences


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_counts_of_random_joins_are_exact(library, how):
    choice = random.Random(0)
    space = Space()
    if library == "polars" and how == "right" and space["pl.__version__"].startswith("1.0."):
        how = "left"  # That version has no right join.
    for _ in range(40):
        keys = [
            [choice.choice([*range(6), None]) for _ in range(choice.randrange(9))] for _ in "ab"
        ]
        if choice.random() < 0.3:  # pandas has shortcuts for keys that are sorted and unique.
            keys = [sorted(set(each) - {None}) for each in keys]
        if library == "pandas":
            frames = [f"pd.DataFrame(dict(k=pd.array({each}, 'Float64')))" for each in keys]
            code = f"a.merge(b, {how!r}, 'k')"
        else:
            frames = [f"pl.DataFrame(dict(k={each}), dict(k=pl.Int64))" for each in keys]
            code = f"a.join(b, 'k', {how.replace('outer', 'full')!r})"
        space.user(f"a, b = {', '.join(frames)}")
        space.turn(code)
        assert space.changes.warnings == counted_by_loops(*keys, how, library == "pandas"), keys
