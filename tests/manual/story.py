"""The data and the agent's replies behind the manual's examples and pictures.

The replies are in the form that tests/agents/scripted_model.py reads. The first words of a prompt
pick them.
"""

LOAD = """import pandas as pd
sales = pd.read_csv("sales.csv", parse_dates=["day"])
stores, reviews = pd.read_csv("stores.csv"), pd.read_csv("reviews.csv")"""

OPINIONS = [
    # The review, whether it is about delivery, and what the model says.
    ("The parcel was wet.", True, True),
    ("It arrived a week late.", True, True),
    ("Left at the wrong door.", True, True),
    ("The courier was kind.", True, False),
    ("The lid does not fit.", False, False),
    ("Good value.", False, False),
    ("Smaller than it looks.", False, False),
    ("The colour has faded.", False, False),
    ("Easy to clean.", False, False),
    ("It broke after a month.", False, False),
]


def write_data(folder):
    """Of the 1,200 sales, 396 have no price. `stores` lists store 1 twice, and lacks 5 and 6."""
    import numpy as np
    import pandas as pd

    days = pd.date_range("2026-01-01", periods=1200, freq="6h")
    prices = (20 + np.random.RandomState(1).normal(size=1200).cumsum() / 5).round(2)
    sales = pd.DataFrame({"day": days, "store": np.arange(1200) % 6 + 1, "price": prices})
    sales.loc[:395, "price"] = None
    sales.to_csv(folder / "sales.csv", index=False)
    (folder / "stores.csv").write_text("store,region\n1,north\n1,east\n2,south\n3,east\n4,west\n")
    reviews = pd.DataFrame([row[:2] for row in OPINIONS] * 20, columns=["text", "checked"])
    reviews.to_csv(folder / "reviews.csv", index=False)


def python(code):
    return {"tool": "run_python", "args": {"code": code}}


def cell(source):
    return {"tool": "insert_cell", "args": {"source": source, "run": True}}


def say(text):
    return {"text": [text]}


REPLIES = {
    "Why does": [
        python("print(sales[sales.price.isna()].day.max())"),
        say("No price was recorded until 9 April. All 396 gaps are before that."),
    ],
    "Which columns": [say('["store"]')],
    "Describe this": [say("It has 1,200 sales from six stores.")],
    "Drop the rows": [
        python("sales = sales.dropna()"),
        say("I dropped the 396 rows that had no price."),
    ],
    "Clean up": [
        cell("sales = sales.dropna()"),
        cell('sales.plot(x="day", y="price", figsize=(7, 1.5));'),
        say("I dropped the 396 rows that had no price, and plotted the rest."),
    ],
    "Add the region": [
        python('sales = sales.merge(stores, on="store")\nsales.to_csv("sales.csv", index=False)'),
        say("Each sale now has its region."),
    ],
    "Add a cell": [
        cell('by_store = sales.groupby("store").price.mean()\nby_store.idxmax()'),
        say("The new cell has the mean price of each store."),
    ],
    "What is the mean": [
        python("print(round(sales.price.mean(), 2))"),
        say("The mean price is 26.61."),
    ],
    "Delete the old": [
        {"tool": "run_command", "args": {"command": "rm -rf results"}},
        say("I was not allowed to."),
    ],
    **{
        text: [say(f'{{"value": {str(answer).lower()}}}') | {"without_tools": True}]
        for text, _, answer in OPINIONS
    },
}


def replies_to(prompt):
    (words,) = (words for words in REPLIES if words in prompt)
    return REPLIES[words]
