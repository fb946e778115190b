import pytest

from tests.support.environments import environment, run_tests

LIBRARIES = [
    "polars",
    "pyarrow",
    "scikit-learn",
    "duckdb",
    "matplotlib",
    "hypothesis",
    "pytest",
    "pytest-timeout",
]


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize("copy_on_write", ["0", "1"])
def test_variables_are_rewound_under_pandas_2(tmp_path, monkeypatch, copy_on_write):
    monkeypatch.setenv("PANDAS_COPY_ON_WRITE", copy_on_write)
    run_tests(environment(tmp_path / "env", "pandas>=2.2,<3", *LIBRARIES), "tests/variables")


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_variables_are_rewound_under_polars_1_0(tmp_path):
    run_tests(
        environment(tmp_path / "env", "polars==1.0.0", "pandas", *LIBRARIES), "tests/variables"
    )
