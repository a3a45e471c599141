# %% [markdown]
# # A trend with a season
#
# We simulate six years of weekly readings from a river. They have a slow rise, a sudden fall when a treatment works
# opens in 2022, and a yearly cycle with a short bloom in late spring. Both the trend and the cycle are smooth in most
# places and sharp in one, which a single smoothing parameter for each would not suit.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn

rng = np.random.default_rng(1)
river = pd.DataFrame({"date": pd.date_range("2019-01-06", "2025-12-28", freq="7D")})
years = (river["date"] - pd.Timestamp("2019-01-01")).dt.days / 365.25
trend = 10 + 0.4 * years - 1.2 * np.tanh(8 * (years - 3.5))
season = np.cos(2 * np.pi * years) + 2.5 * np.exp(-(((years % 1 - 0.38) / 0.04) ** 2))
river["nitrate"] = rng.normal(trend + season, 0.4)
past, future = river[river["date"] < "2025"], river[river["date"] >= "2025"]

# %% [markdown]
# The date enters twice: once as it is, and once on a circle of one year. We keep the seventh year back.

# %%
fit = pn.Additive('nitrate ~ s(date) + s(date, period="year")').fit(past, seed=1, progress=False)
print(fit.diagnose())
figure = fit.plot()

# %% [markdown]
# ## When did the level fall, and when is the bloom?
#
# `terms=` puts a question to one term. The fall is where the trend is steepest. The bloom is the season's peak, which
# we look for within one year, since it repeats.

# %%
fall = fit.sample_minimum(terms="s(date)", derivative=1, time_unit="year")
bloom = fit.sample_maximum(terms='s(date, period="year")', between=("2024-01-01", "2024-12-31"))
for name, answer in {"steepest fall": fall, "bloom": bloom}.items():
    dates = answer["location"].to_series().quantile([0.05, 0.95]).dt.date
    print(f"{name}: between {dates.iloc[0]} and {dates.iloc[1]}")

# %% [markdown]
# The truths are 2022-07-02 and 2024-05-18. Each smooth has learned where it must bend quickly.

# %%
days = pd.to_datetime(["2020-01-15", "2022-05-18", "2022-07-02"])
for term in ("s(date)", 's(date, period="year")'):
    lengthscale = fit.sample_lengthscale(days, term=term) / pd.Timedelta(days=1)
    print(f"{term}: {lengthscale.median(['chain', 'draw']).values.round()} days")

# %% [markdown]
# ## A forecast
#
# The season repeats without limit. The trend goes on from where it stands, and drifts toward its long-run line while
# its band widens. It can be predicted any way ahead.

# %%
forecast = fit.predict(future, kind="observation")
figure, axes = plt.subplots(figsize=(8, 3.5), layout="constrained")
axes.plot(river["date"], river["nitrate"], ".", color="0.3", markersize=3)
axes.plot(future["date"], forecast["mean"])
axes.fill_between(future["date"], forecast["lower"], forecast["upper"], alpha=0.25)
axes.set_ylabel("nitrate")
print(f"{future['nitrate'].between(forecast['lower'], forecast['upper']).mean():.0%} of 2025 lies in the 90% band")
