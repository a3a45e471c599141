# %% [markdown]
# # A trend, or serial noise?
#
# We simulate 25 years of monthly readings of a lake's level. The trend is a slow fall that levels off. The noise has a
# memory: a wet month raises the lake for several more, so neighbouring errors have a correlation of 0.8.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import porbnet_stan as pn

rng = np.random.default_rng(3)
lake = pd.DataFrame({"month": pd.date_range("2001-01-01", periods=300, freq="MS")})
trend = 12 - np.tanh((lake.index.to_numpy() - 120) / 70)
lake["level"] = trend + lfilter([0.2], [1, -0.8], rng.normal(size=300))

# %% [markdown]
# A model with independent noise has only one way to explain a run of high readings: the curve must rise to meet it.
# It fits well, and its note says what else the wiggles could be.

# %%
plain = pn.PoRBNet(family=pn.Gaussian()).fit("month", "level", data=lake, seed=1, progress=False)
print(plain.diagnose())

# %% [markdown]
# `AR1` gives the noise a memory, whose timescale is learned with the curve. A correlation of 0.8 from month to month is
# a timescale of 136 days, and the noise's true sd is 0.33. With no family stated, the data would choose this one.

# %%
family = pn.Gaussian(correlation=pn.AR1(time="month"))
serial = pn.PoRBNet(family=family).fit("month", "level", data=lake, seed=1, progress=False)
print(serial.summary().loc[["noise_sd", "noise_timescale"], ["mean", "lower", "upper", "unit"]].round(2))

figure, panels = plt.subplots(2, figsize=(8, 5), sharex=True, layout="constrained")
for axes, (name, fit) in zip(panels, {"Independent noise": plain, "Serial noise": serial}.items(), strict=True):
    band = fit.predict(lake)
    covered = np.mean((band["lower"] < trend) & (trend < band["upper"]))
    axes.plot(lake["month"], lake["level"], ".", color="0.5", markersize=2)
    axes.fill_between(lake["month"], band["lower"], band["upper"], alpha=0.4)
    axes.plot(lake["month"], trend, "k--", lw=1)
    axes.set(title=f"{name}: the 90% band holds {covered:.0%} of the true trend", ylabel="level")

# %% [markdown]
# ## Which one is right?
#
# LOO predicts each month from its neighbours, which a wiggly curve also does well. So it only leans toward the serial
# noise, by about two standard errors.

# %%
print(pn.compare({"independent": plain, "serial": serial})[["elpd_diff", "diff_se"]].round(1))

# %% [markdown]
# The models differ in what they say of a stretch that they have not seen, so `pn.cross_validate` with
# `split="blocked"` is the fairer test. Often the question decides. If this year's dip is itself of interest, it is
# signal. If the question is where the lake is heading, it is noise.
#
# ## A forecast
#
# A forecast of a reading starts from the last residual, and returns to the trend as the noise forgets it.

# %%
ahead = pd.DataFrame({"month": pd.date_range("2026-01-01", periods=24, freq="MS")})
forecast = serial.predict(ahead, kind="observation")
figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
axes.plot(lake["month"][-48:], lake["level"][-48:], ".", color="0.3")
axes.plot(ahead["month"], forecast["mean"], label="a reading")
axes.fill_between(ahead["month"], forecast["lower"], forecast["upper"], alpha=0.25)
axes.plot(ahead["month"], serial.predict(ahead)["mean"], "--", label="the trend")
legend = axes.legend(frameon=False)
