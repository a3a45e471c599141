# %% [markdown]
# # Noise that varies, and outliers
#
# Before the impact, the motorcycle data (Silverman, 1985) hardly scatter at all. After it they scatter widely. The
# default would choose a noise that varies here. To see why, we first state a constant one, and its diagnosis notices.

# %%
import numpy as np

import porbnet_stan as pn

data = pn.datasets.motorcycle()
constant = pn.PoRBNet(family=pn.Gaussian(), warp=False).fit("times", "accel", data=data, seed=1, progress=False)
print(constant.diagnose())

# %% [markdown]
# We let the noise vary along x with `varying=True`. A formula, `sd="~ s(times)"`, would do too, and could take other
# columns. The plot gains a third panel, for the noise, and the band for a new observation now narrows with the data.

# %%
varying = pn.PoRBNet(family=pn.Gaussian(varying=True)).fit("times", "accel", data=data, seed=1, progress=False)
figure = varying.plot()

# %%
noise = varying.sample_noise_sd([8, 20, 32, 50])
print(noise.quantile([0.05, 0.5, 0.95], ["chain", "draw"]).swap_dims(point="x").to_pandas().round(1))

# %% [markdown]
# ## What it buys
#
# The two models' 90% intervals are much alike after the impact. Before it, those of the constant noise are about nine
# times as wide as they need to be.

# %%
period = np.where(data["times"] < 14, "before the impact", "during and after")
for name, fit in {"constant": constant, "varying": varying}.items():
    band = fit.predict(data, kind="observation")
    band = band.assign(coverage=data["accel"].between(band["lower"], band["upper"]), width=band.eval("upper - lower"))
    print(name, band.groupby(period)[["coverage", "width"]].mean().round(2), sep="\n")

# %% [markdown]
# Leave-one-out cross-validation puts a figure on it. Read `elpd_diff` against `diff_se`.

# %%
print(pn.compare({"constant": constant, "varying": varying})[["elpd_loo", "elpd_diff", "diff_se", "high_k"]].round(1))

# %% [markdown]
# ## Outliers are another matter
#
# Suppose that the sensor had glitched five times. A Gaussian noise must swell around each glitch, or bend the curve
# toward it. Student's t can call it a rare event and move on.

# %%
glitched = data.copy()
glitched.loc[[6, 15, 55, 90, 125], "accel"] += [-150, 120, 200, -220, 160]
robust = pn.PoRBNet(family=pn.StudentT(varying=True)).fit("times", "accel", data=glitched, seed=1, progress=False)
swayed = pn.PoRBNet(family=pn.Gaussian(), warp=False).fit("times", "accel", data=glitched, seed=1, progress=False)
figure = pn.plot_comparison({"Student's t": robust, "Gaussian": swayed})

# %%
clean = varying.predict(data)["mean"]
for name, fit in {"Student's t": robust, "Gaussian": swayed}.items():
    print(f"{name}: the glitches moved the curve by {np.sqrt(np.mean((fit.predict(data)['mean'] - clean) ** 2)):.1f}")
print(robust.summary().loc[["df", "noise_sd", "varying_sd"]].round(2))
