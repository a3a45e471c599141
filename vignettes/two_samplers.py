# %% [markdown]
# # Two samplers, two engines, one posterior
#
# The package keeps the sampler of Coker et al. (2020) beside its own. They share a model but almost no
# moves, so their agreement is a check on both. Set `ENGINE = "cmdstanpy"` to run every Stan transition as a
# separate CmdStan process; the answers are the same, and take many times longer.

# %%
import time
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn

ENGINE = "auto"
DRAWS = 400

data = pn.datasets.motorcycle()

# %% [markdown]
# The paper's sampler holds the Gaussian process at every kept and thinned point, and their number grows as
# `min_lengthscale` falls. A bound of 3 ms keeps it quick. The runs are short on purpose, so we silence the
# warning and read the diagnostics ourselves.

# %%
model = pn.PoRBNet(intensity=pn.CoxIntensity(min_lengthscale=3.0), family=pn.Gaussian())
warnings.simplefilter("ignore", pn.ConvergenceWarning)

fits, rates = {}, {}
for sampler in ("collapsed", "paper"):
    options = {"sampler": sampler, "engine": ENGINE, "seed": 1, "progress": False}
    model.fit("times", "accel", data=data, chains=1, warmup=1, draws=1, **options)  # compiles
    started = time.perf_counter()
    fits[sampler] = model.fit("times", "accel", data=data, warmup=300, draws=DRAWS, **options)
    rates[sampler] = fits[sampler].summary()["ess_bulk"] / (time.perf_counter() - started)

print(pd.concat({name: fit.summary()[["mean", "sd", "r_hat"]] for name, fit in fits.items()}, axis=1).round(2))
print("Effective draws a second:", pd.DataFrame(rates).round(1), sep="\n")

# %% [markdown]
# Both find the curve quickly. But the paper's sampler has not converged on the number of units or the lengthscale. It
# proposes each new unit with a weight from the prior, which seldom suits the data, while the collapsed one
# integrates the weights out.

# %%
grid = np.linspace(data.times.min(), data.times.max(), 200)
figure, (curve, lengthscale, trace) = plt.subplots(3, figsize=(7, 8), layout="constrained")
for name, fit in fits.items():
    curve.plot(grid, fit.predict(grid)["mean"], label=name)
    lengthscale.semilogy(grid, fit.sample_lengthscale(grid).median(["chain", "draw"]))
    trace.plot(fit.to_arviz(["posterior"])["posterior"]["n_units"][0], lw=0.7)
curve.set(xlabel="time (ms)", ylabel="mean of f")
lengthscale.set(xlabel="time (ms)", ylabel="median lengthscale")
trace.set(xlabel="sweep of the first chain", ylabel="units")
legend = curve.legend()
