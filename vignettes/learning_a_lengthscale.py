# %% [markdown]
# # Learning a lengthscale
#
# Can a PoRB-Net find out where a curve is rough? To check, we need curves whose lengthscale we know. As in Coker et
# al. (2020), they are draws from a Gaussian process with Gibbs's kernel.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn
from porbnet_stan.baselines import BNN, GP, LGP, match_prior

rng = np.random.default_rng(1)
grid = np.linspace(-5, 5, 401)


def true_curve(lengthscale):
    """White noise, smoothed at each x over the lengthscale there."""
    sources = np.arange(-25, 25, 0.02)
    white = rng.normal(0, 0.02**0.5, len(sources))

    def f(x):
        width = lengthscale(x)[:, None]
        return (2 / (np.pi * width**2)) ** 0.25 * np.exp(-(((x[:, None] - sources) / width) ** 2)) @ white

    return f


def observe(f, x):
    return pd.DataFrame({"x": x, "y": rng.normal(f(x), 0.1)})


# %% [markdown]
# ## Against the truth (figure 4)
#
# This lengthscale swings between 0.2 and 2.2.


# %%
def swinging(x):
    return 1.2 + np.sin(x)


f = true_curve(swinging)
data = observe(f, np.append([-5, 5], rng.uniform(-5, 5, 1598)))
fits = {
    n: pn.PoRBNet(family=pn.Gaussian(), warp=False).fit("x", "y", data=data[:n], seed=1, progress=False)
    for n in (25, 100, 400, 1600)
}

figure = fits[400].plot()
figure.axes[0].plot(grid, f(grid), "k--", lw=1)
_ = figure.axes[1].plot(grid, swinging(grid), "k--", lw=1)

# %% [markdown]
# The dashed lines are the truth. The fit finds the two rough stretches. A long lengthscale is known far less well
# than a short one, since few of its wiggles fit into the data.
#
# ## More rows, less error
#
# The paper proves consistency for a constant intensity. With a learned one, the error of f falls at close to the rate
# 1 / √n.

# %%
rows = {}
for n, fit in fits.items():
    band, lengths = fit.predict(grid), np.log(fit.sample_lengthscale(grid)).mean(["chain", "draw"]).values
    rows[n] = {
        "error of f": np.sqrt(np.mean((band["mean"] - f(grid)) ** 2)),
        "90% band holds f": np.mean((band["lower"] < f(grid)) & (f(grid) < band["upper"])),
        "error of log lengthscale": np.sqrt(np.mean((lengths - np.log(swinging(grid))) ** 2)),
        "units": fit.summary().loc["n_units", "mean"],
    }
errors = pd.DataFrame(rows).T.rename_axis("rows")
print(errors.round(3))

axes = errors[["error of f", "error of log lengthscale"]].plot(loglog=True, marker="o", figsize=(6, 3.5))
axes.plot(errors.index, 0.5 / np.sqrt(errors.index), "k:", label="slope of 1 / √n")
_ = axes.legend(frameon=False)

# %% [markdown]
# The lengthscale's error soon stops falling. More rows pin down this one curve, but one curve holds only so many
# wiggles. Read the lengthscale as a map of where f is rough, and not as a precise estimate.
#
# ## Beside other models (figure 6)
#
# The first data set gets smoother from left to right, and has a gap at each side. The second is the motorcycle data
# (Silverman, 1985). The LGP is a GP that learns its lengthscale too. The BNN's prior is matched to the stationary GP,
# as in the paper. Red rows are held out, and the score is their mean log predictive density.

# %%
smoothing = observe(true_curve(lambda x: (0.25 + 0.175 * (x + 5)) ** 2 + 0.1), np.linspace(-5, 5, 100))
motorcycle = pn.datasets.motorcycle().set_axis(["x", "y"], axis=1)
splits = {
    "Gets smoother": (smoothing, smoothing["x"].between(-3.4, -2.6) | smoothing["x"].between(1.5, 3.5)),
    "Motorcycle": (motorcycle, motorcycle.index % 3 == 1),
}
warnings.simplefilter("ignore", pn.ConvergenceWarning)  # the titles say so instead

figure, panels = plt.subplots(2, 4, figsize=(11, 5.5), sharex="row", sharey="row", layout="constrained")
for row, (label, (table, held)) in zip(panels, splits.items(), strict=True):
    train, test = table[~held], table[held]
    gp = GP().fit("x", "y", data=train, seed=1)
    models = {
        "PoRB-Net": pn.PoRBNet(family=pn.Gaussian(), warp=False),
        "LGP": LGP(),
        "BNN": match_prior(BNN(n_units=25), gp, seed=1),
    }
    rivals = {name: model.fit("x", "y", data=train, seed=1, progress=False) for name, model in models.items()}
    x = np.linspace(table["x"].min(), table["x"].max(), 300)
    row[0].set_ylabel(label)
    for axes, (name, fit) in zip(row, (rivals | {"GP": gp}).items(), strict=True):
        band, score = fit.predict(x), fit.log_predictive_density(test, "y").mean()
        axes.fill_between(x, band["lower"], band["upper"], alpha=0.3)
        axes.plot(x, band["mean"], lw=1)
        axes.plot(train["x"], train["y"], ".", color="0.4", ms=3)
        axes.plot(test["x"], test["y"], ".", color="C3", ms=3)
        axes.set_title(f"{name}: {score:.2f}{'' if fit.diagnose().converged else ' (not converged)'}", size=10)

# %% [markdown]
# The stationary GP must use the left side's short lengthscale everywhere, so it gives up in the smooth gap. The
# PoRB-Net and the LGP bridge it with a narrow band, and score far better, though here both pass above the held-out
# rows. On the motorcycle data there is nothing to choose among the four, and the GP takes a fraction of a second.
