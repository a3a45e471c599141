# %% [markdown]
# # Barber and Schottky's networks
#
# Barber and Schottky (1998) fix the number of units and their widths, and fit a Gaussian to the posterior of
# the centers and weights. Here we redraw their two figures, and then test their methods against NUTS and a
# PoRB-Net. Their data were never published, so we simulate our own.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.patches import Ellipse

import porbnet_stan as pn

rng = np.random.default_rng(1)
warnings.simplefilter("ignore", pn.ConvergenceWarning)  # the comparison table reports these
pd.set_option("display.width", 200, "display.max_columns", 20)

# The default hyperpriors are the paper's, which it applies to unscaled data.
model = pn.FixedRBFNet(n_units=6, standardize=False)

# %% [markdown]
# ## Figure 1: a surface
#
# Six units that move, against a unit on each of 40 training points. The paper does not give its surface;
# ours is a hill beside a hollow. Ellipses show two posterior sds of each center.


# %%
def surface(x):
    return 2 * x[:, 0] * np.exp(-np.sum(x**2, axis=1))


points = rng.uniform(-2, 2, (40, 2))
heights = rng.normal(surface(points), 0.07)
surfaces = {
    "(a) variational": model.fit(points, heights, seed=1),
    "(b) ridge": pn.RidgeRBFNet(standardize=False).fit(points, heights),
}

east, north = np.meshgrid(*[np.linspace(-2, 2, 40)] * 2)
mesh = np.column_stack([east.ravel(), north.ravel()])
figure, panels = plt.subplots(1, 2, figsize=(9, 4.5), layout="constrained")
for axes, (name, fit) in zip(panels, surfaces.items(), strict=True):
    mean = fit.predict(mesh)["mean"].to_numpy()
    axes.contourf(east, north, mean.reshape(east.shape), np.linspace(-1.1, 1.1, 12), cmap="RdBu_r")
    axes.set(title=f"{name}: RMSE {np.sqrt(np.mean((mean - surface(mesh)) ** 2)):.3f}", xlim=(-2, 2), ylim=(-2, 2))
    for draws in fit.to_arviz(["posterior"])["posterior"]["centers"].values[0].swapaxes(0, 1):
        axes.plot(*draws.mean(axis=0), "k+")
        if len(draws) > 1:
            variances, directions = np.linalg.eigh(np.cov(draws.T))
            angle = np.degrees(np.arctan2(directions[1, 0], directions[0, 0]))
            axes.add_patch(Ellipse(draws.mean(axis=0), *4 * np.sqrt(variances), angle=angle, fill=False))

# %% [markdown]
# ## Figure 2: a curve
#
# This is the paper's demonstration: its eq. 21, 40 points, and a noise variance of 0.005.


# %%
def curve(x):
    return (1 + x - 2 * x**2) * np.exp(-(x**2))


def simulate(rows):
    x = rng.uniform(-4, 4, rows)
    return x, rng.normal(curve(x), np.sqrt(0.005))


x, y = simulate(40)
fits = {method: model.fit(x, y, method=method, seed=1) for method in ("variational", "laplace")}
fits["plug-in"] = fits["laplace"].plug_in
fits["ridge"] = pn.RidgeRBFNet(standardize=False).fit(x, y)

grid = np.linspace(-4, 4, 300)
figure, panels = plt.subplots(1, 3, figsize=(12, 4), sharey=True, layout="constrained")
for axes, names in zip(panels, (["variational"], ["laplace"], ["plug-in", "ridge"]), strict=True):
    axes.plot(grid, curve(grid), "k", lw=1, label="truth")
    axes.plot(x, y, "k+")
    for name in names:
        band = fits[name].predict(grid)
        axes.plot(grid, band["mean"], "--", label=name)
        axes.fill_between(grid, band["mean"] - band["sd"], band["mean"] + band["sd"], alpha=0.25)
    axes.legend()

# %% [markdown]
# ## Against NUTS and a PoRB-Net
#
# NUTS samples the very model that the Gaussians approximate, with the same widths, since it has the same seed.
# PSIS-LOO applies only to it and the PoRB-Net, so we rank everything on fresh data.

# %%
fits["nuts"] = model.fit(x, y, method="nuts", seed=1)
fits["porbnet"] = pn.PoRBNet(family=pn.Gaussian()).fit(x, y, seed=1, progress=False)
print(pn.compare(fits, test=simulate(500), reference="nuts").round(2))

shown = {name: fits[name] for name in ("variational", "laplace", "nuts", "porbnet")}
figure = pn.plot_comparison(shown)

# %% [markdown]
# ## How many units?
#
# The evidence bound ranks networks without held-out data.

# %%
print(pn.FixedRBFNet(n_units=range(1, 7), lengthscale=1.0, standardize=False).fit(x, y, seed=1).ranking)

# %% [markdown]
# ## Where we differ from the paper
#
# These remarks are about the data above; try other seeds.
#
# - **The variational method holds up**, as the paper claims. Its mean and error bars are close to those of NUTS,
#   at a small part of the cost. Its Pareto k is high all the same: it matches the function, and not the
#   parameters, of which it sees one mode. In figure 1, spare units keep their prior's wide ellipse.
# - **Laplace's error bars are too wide**, about three times those of NUTS. The paper calls them somewhat large.
#   The posterior lies along curved ridges, and a Gaussian at the mode strays off them.
# - **Averaging does not rescue Laplace's method.** The paper finds the plug-in curve more erratic than the
#   averaged one. Here the plug-in is the nearer to NUTS and scores better, since averaging blurs the units.
# - **The ridge network is no match on the curve.** The paper finds that it predicts about as well on its surface,
#   and on ours it is not far behind. On the curve it swings away beyond the outermost points, with no error bar
#   to show it.
# - **Six units are more than the data need**, by the evidence bound.
# - **The PoRB-Net comes close with nothing chosen for it.** It trails the six units on fresh data here, where
#   the truth is very nearly a few Gaussian bumps on a zero baseline.
