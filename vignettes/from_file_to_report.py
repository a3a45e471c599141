# %% [markdown]
# # From a messy file to a saved fit and its report
#
# We make up a year of readings from a river gauge, with one flood in spring. Then we save them as a German spreadsheet
# would: with a title, semicolons, decimal commas, the day before the month, a few gaps, and the rows out of order.

# %%
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import porbnet_stan as pn

rng = np.random.default_rng(1)
day = np.arange(0, 365, 3)
truth = 1.5 + 0.3 * np.cos(day / 58) + 1.8 * np.exp(-(((day - 100) / 9) ** 2))
gauge = pd.DataFrame({"Datum": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, unit="D")})
gauge["Höhe"] = rng.normal(truth, 0.08).round(2)
gauge.loc[[7, 60, 61], "Höhe"] = None
table = gauge.sample(frac=1, random_state=1).to_csv(sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
Path("gauge.csv").write_text(f"Pegel am Mühlbach, in Metern\n\n{table}", encoding="cp1252")
print(Path("gauge.csv").read_text(encoding="cp1252")[:110])

# %% [markdown]
# ## Fit it from the command line
#
# The command finds the header and the spellings by itself. It will not drop rows unless we say so.


# %%
def shell(command):
    """Run a porbnet-stan command, and show what it says."""
    result = subprocess.run([sys.executable, "-m", "porbnet_stan", *command.split()], capture_output=True)
    print((result.stdout + result.stderr).decode())


shell("fit gauge.csv --x datum --y höhe")

# %%
shell("fit gauge.csv --x datum --y höhe --missing drop --seed 1 --save gauge.nc --report gauge.html")

# %% [markdown]
# `gauge.html` is the report: one page to read, or to send to a colleague. `gauge.nc` is the fit. Predicting from it
# needs no Stan, and the new file may be spelt in another way.

# %%
Path("new.csv").write_text("DATUM\n10 Apr 2024\n1 Jul 2024\n")
shell("predict gauge.nc new.csv")

# %% [markdown]
# ## Ask more of it in Python

# %%
fit = pn.load("gauge.nc")
figure = fit.plot()

# %% [markdown]
# When did the flood peak, and how high? The true curve peaks on 10 April, at 3.25 m.

# %%
print(fit.sample_maximum().quantile([0.05, 0.5, 0.95]).to_dataframe())

# %% [markdown]
# On which days was the river rising? That is a claim about many days at once, so it calls for a simultaneous band on
# the slope.

# %%
days = pd.Series(pd.date_range("2024-01-01", "2024-12-28"))
slope = fit.predict(days, derivative=1, time_unit="day", band="simultaneous")
rising = slope["lower"] > 0
for _, spell in days[rising].groupby((~rising).cumsum()):
    print(f"Rising from {spell.min():%d %B} to {spell.max():%d %B}")

figure, axes = plt.subplots(figsize=(8, 3), layout="constrained")
axes.fill_between(days, slope["lower"], slope["upper"], alpha=0.3, label="90% simultaneous band")
axes.plot(days, slope["mean"])
axes.axhline(0, color="0.5", lw=0.8)
axes.set_ylabel("rise, in metres a day")
legend = axes.legend(frameon=False)

# %% [markdown]
# The mean level in April is an integral over its 30 days.

# %%
april = fit.sample_integral(between=("2024-04-01", "2024-05-01"), time_unit="day") / 30
print(april.quantile([0.05, 0.5, 0.95]).to_series().round(2))

# %% [markdown]
# For more draws, the chains go on from where they stopped.

# %%
longer = pn.extend(fit, draws=200, progress=False)
longer.save("gauge.nc")
print(longer.diagnose())
