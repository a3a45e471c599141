# %% [markdown]
# # Getting started
#
# The motorcycle data (Silverman, 1985) record the acceleration of a head in a simulated crash. The curve is
# flat, then swings hard, then settles. No single lengthscale suits all three parts, so we let a PoRB-Net
# learn one that changes with time. Laplace's method gives a first answer at once.

# %%
import arviz as az

import porbnet_stan as pn

data = pn.datasets.motorcycle()
quick = pn.Additive("accel ~ s(times)").fit(data, method="laplace", seed=1)
print(quick.effects().round(3))
figure = quick.plot()

# %% [markdown]
# The curve matters and it bends, and the data have chosen a noise that varies. That is the way to try models out. The
# default method samples the exact posterior with Stan, and takes longer. For one curve, `PoRBNet` needs no formula.

# %%
fit = pn.PoRBNet().fit("times", "accel", data=data, seed=1, progress=False)
print(fit)

# %% [markdown]
# The fit sampled until its diagnostics passed. In the plot, the middle panel is the lengthscale: short and
# well determined during the impact, long and vague where the curve is flat. The noise is far smaller before the impact.

# %%
figure = fit.plot()

# %% [markdown]
# Every default was scaled to the data. `fit.model` shows what was chosen, and can be fitted again.

# %%
print(fit.model)

# %% [markdown]
# ## Predictions
#
# `predict` describes the curve, or a new observation with its noise.

# %%
print(fit.predict([10, 21, 32]))
print(fit.predict([10, 21, 32], kind="observation", level=0.95))

# %% [markdown]
# Any other question can be put to the draws. How much does the acceleration rise from 21 to 32 ms?

# %%
draws = fit.sample_function([21, 32])
rise = draws.isel(point=1) - draws.isel(point=0)
print(rise.quantile([0.05, 0.5, 0.95]).to_series())

# %% [markdown]
# ## Does the changing lengthscale earn its keep?
#
# ArviZ compares the fit with one that has a single lengthscale, by leave-one-out cross-validation.

# %%
constant = pn.PoRBNet(intensity=pn.ConstantIntensity()).fit("times", "accel", data=data, seed=1, progress=False)
print(az.compare({"changing": fit.to_arviz(), "constant": constant.to_arviz()}))

# %% [markdown]
# Not clearly: the difference is about one standard error. The vignette on learning a lengthscale has a curve on which
# the gain is plain.
