"""test_models.py runs these in an environment that has the libraries."""

import gc
import weakref

import pytest

from tests.support.variables import Space

pytestmark = pytest.mark.filterwarnings("ignore")

TORCH = """
import torch
from torch import nn
torch.manual_seed(0)
X = torch.randn(8, 3, 4); y = torch.randn(8, 1)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.norm, self.out = nn.LSTM(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 1)
    def forward(self, x): return self.out(nn.functional.dropout(self.norm(self.memory(x)[0][:, -1])))
net = Net()
optimiser = torch.optim.Adam(net.parameters())
schedule = torch.optim.lr_scheduler.StepLR(optimiser, 1)
def train():
    optimiser.zero_grad(); loss = ((net(X) - y) ** 2).mean(); loss.backward()
    optimiser.step(); schedule.step()
    return loss.item()
train()
"""
DATA = """
import lightgbm, xgboost
X = np.random.default_rng(0).random((200, 3)); y = X[:, 0]
"""
WRAPPERS = ["xgboost.XGBRegressor(n_estimators=3)", "lightgbm.LGBMRegressor(n_estimators=3, verbose=-1)"]  # fmt: skip


@pytest.mark.parametrize(
    "code",
    [
        "train(); train()",
        "torch.manual_seed(5); net.out = nn.Linear(4, 1); net.eval()",
        "net.double(); torch.set_grad_enabled(False)",
        "net.out.weight.data.mul_(0); net.out.bias.requires_grad_(False); X.numpy()[0] = 1",
        "optimiser.param_groups[0]['lr'] = 9; optimiser.state.clear(); X.resize_(2)",
        "net.load_state_dict(Net().state_dict())",
    ],
)
def test_training_goes_on_after_a_rewind_as_if_the_turn_had_not_been(code):
    expected = Space(TORCH)["[train() for _ in range(3)]"]
    space = Space(TORCH)
    assert space.turn(code) and not space.not_kept
    report = space.rewind()
    assert not report.refused and not report.irreversible
    assert space["[train() for _ in range(3)]"] == expected


def test_tensors_of_every_dense_kind_are_put_back_in_place():
    space = Space("""import torch
base = torch.arange(6.0); view = base[::2]; half = torch.ones(2, dtype=torch.bfloat16)
empty, one, generator = torch.empty(0), torch.tensor(1), torch.Generator().manual_seed(1)
with torch.inference_mode(): inferred = torch.ones(1)
sparse = base.to_sparse()
""")
    draw = space["torch.rand(1, generator=torch.Generator().manual_seed(1))"]
    space.turn(
        "view.zero_(); half += 1; one += len(empty); torch.rand(1, generator=generator)\n"
        "with torch.inference_mode(): inferred += 1\nsparse.sum()"
    )
    assert list(space.not_kept) == ["sparse"]
    space.rewind()
    assert space["base.sum().item(), half.tolist(), inferred.item()"] == (15, [1, 1], 1)
    assert space["torch.rand(1, generator=generator)"] == draw


def test_old_tensors_count_against_the_budget():
    space = Space("import torch; big = torch.zeros(2**20)", size=10 * 2**20)
    old = []
    for _ in range(5):
        old.append(weakref.ref(space["big"]))
        space.turn("big = big + 1")
    gc.collect()
    assert sum(each() is not None for each in old) <= 3 and space.budget.held <= 10 * 2**20


@pytest.mark.parametrize("model", WRAPPERS)
def test_a_model_that_was_fitted_again_predicts_as_before(model):
    space = Space(f"{DATA}model = {model}.fit(X, y)")
    before = space["model.predict(X).tolist()"]
    assert space.turn("model.predict(X); model.feature_importances_") == []
    space.turn("model.fit(X, -y)")
    after = space["model.predict(X).tolist()"]
    assert space.rewind().restored == ["model"]
    assert space["model.predict(X).tolist()"] == before != after
    space.redo()
    assert space["model.predict(X).tolist()"] == after


@pytest.mark.parametrize("model", WRAPPERS)
def test_the_users_own_training_is_left_and_after_force_a_redo_brings_it_back(model):
    space = Space(f"{DATA}model = {model}")
    space.turn("model.fit(X, y)")
    space.user("model.fit(X, -y)")
    mine, step = space["model.predict(X).tolist()"], space.turns[-1]
    assert space.rewind().refused == ["model: it has changed since"]
    space.turns.append(step)
    assert space.rewind(force=True).restored == ["model"]
    assert not space["model.__sklearn_is_fitted__()"]
    space.redo()
    assert space["model.predict(X).tolist()"] == mine


@pytest.mark.parametrize(
    ("setup", "code", "predict"),
    [
        ("data = xgboost.DMatrix(X, y); booster = xgboost.train({}, data, 2)", "booster.update(data, 2)", "booster.predict(data)"),
        ("booster = lightgbm.train(dict(verbose=-1), lightgbm.Dataset(X, y), 2, keep_training_booster=True)", "booster.update()", "booster.predict(X)"),
    ],
)  # fmt: skip
def test_a_booster_that_was_trained_further_is_put_back(setup, code, predict):
    space = Space(DATA + setup)
    before = space[predict].tolist()
    assert space.turn(code) == ["booster: changed in place"]
    assert space.rewind().restored == ["booster"]
    assert space[predict].tolist() == before
    space.user(code)  # With a half-restored booster, this would crash the process.
    assert space[predict].tolist() != before


def test_a_booster_that_loses_its_training_data_in_a_redo_says_so():
    train = (
        "lightgbm.train(dict(verbose=-1), lightgbm.Dataset(X, y), 2, keep_training_booster=True)"
    )
    space = Space(f"{DATA}booster = {train}")
    space.turn("booster.update()")
    after = space["booster.predict(X).tolist()"]
    space.rewind()
    assert "no longer has its training data" in space.redo().irreversible[0]
    assert space["booster.predict(X).tolist()"] == after
    with pytest.raises(AttributeError):
        space.user("booster.update()")


def test_gradients_are_reached_through_the_loss():
    space = Space("import torch; w = torch.ones(3, requires_grad=True); loss = (w * w).sum()")
    assert "w: changed in place" in space.turn("loss.backward()")
    space.rewind()
    assert space["w.grad"] is None


@pytest.mark.parametrize(
    "fit", ["sm.OLS(y, X)", "sm.GLM(y, X)", "sm.tsa.ARIMA(y, order=(1, 0, 0))"]
)
def test_a_summary_is_no_change_to_a_fit(fit):
    space = Space(f"{DATA}import statsmodels.api as sm")
    space.turn(f"fit = {fit}.fit()")
    assert space.turn("fit.summary()") == []
    space.rewind()
    space.user("fit.summary(); fit.predict(); fit.pvalues")
    report = space.rewind()
    assert report.removed == ["fit"] and not report.refused
