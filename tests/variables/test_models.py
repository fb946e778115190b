"""The models of PyTorch, XGBoost, LightGBM and statsmodels, with the real libraries."""

import pytest

from tests.support.environments import environment, run_tests

LIBRARIES = ["torch", "xgboost", "lightgbm", "statsmodels", "scikit-learn"]
FOR_THE_TESTS = ["pandas", "polars", "pyarrow", "hypothesis", "pytest", "pytest-timeout"]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_real_models_are_rewound(tmp_path):
    python = environment(tmp_path / "env", *LIBRARIES, *FOR_THE_TESTS)
    run_tests(python, "tests/variables/with_real_models.py")
