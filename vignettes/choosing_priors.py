# %% [markdown]
# # Choosing priors
#
# A prior on curves comes down to two questions: how far does f wander, and how fast? In a PoRB-Net, `amplitude`
# answers the first and the lengthscale the second, and neither disturbs the other. Coker et al. (2020) claim that other
# networks lack this. Here we redraw their figures 5, 3, 2 and 1 to see.

# %%
import matplotlib.pyplot as plt
import numpy as np

import porbnet_stan as pn
from porbnet_stan.baselines import BNN, BRBFN, GP, WilliamsRBFN, match_prior

x = np.linspace(-5, 5, 201)
no_bias = {"bias_mean": 0.0, "bias_sd": 0.01}
region = (-10, 10)

# %% [markdown]
# ## Two knobs (figure 5)
#
# Each model has one option for length and one for height. The second row cuts the length to a third, and the third
# row raises the height by half. The dashed line is two prior sds.


# %%
def models(length, height):
    intensity = pn.ConstantIntensity(lengthscale=length)
    return {
        "PoRB-Net": pn.PoRBNet(intensity=intensity, amplitude=height, region=region, **no_bias),
        "GP": GP(lengthscale=length, amplitude=height),
        "B-RBFN": BRBFN(lengthscale=length, weight_sd=0.63 * height, expected_units=40, region=region, **no_bias),
        "BNN": BNN(lengthscale=length, weight_sd=0.3 * height, center_spread=1.0, **no_bias),
    }


figure, panels = plt.subplots(3, 4, figsize=(10, 6), sharex=True, sharey=True, layout="constrained")
for row, (length, height) in zip(panels, [(1.0, 1.0), (1 / 3, 1.0), (1.0, 1.5)], strict=True):
    row[0].set_ylabel(f"length {length:.2g}, height {height:g}")
    for axes, (name, model) in zip(row, models(length, height).items(), strict=True):
        prior = model.sample_prior(x, draws=4000, seed=1)
        variance = prior.variance(x)
        axes.plot(x, prior.sample_function(x)[0, :8].T, color="C0", lw=0.7, alpha=0.7)
        axes.plot(x, np.outer(2 * np.sqrt(variance), [-1, 1]), "k--", lw=1)
        upcrossings = prior.sample_upcrossings().mean().item()
        axes.set_title(f"{name}\nvariance {variance.mean():.2f}, {upcrossings:.1f} upcrossings", size=9)

# %% [markdown]
# The PoRB-Net behaves like the GP: a shorter length triples the upcrossings and leaves the variance alone. The
# B-RBFN's units get narrower but no more numerous, so its variance falls to a third. The BNN's variance piles up at
# the origin, and changes with the length too.
#
# ## A lengthscale that changes (figure 3)
#
# If you know where f is rough, say so with a function. The variance is the same on both sides. It ripples at the step,
# since wide units reach further across it than narrow ones.

# %%
step = pn.FixedIntensity(lengthscale=lambda x: np.where(x < 0, 1.0, 0.25))
prior = pn.PoRBNet(intensity=step, amplitude=1.0, s0=0.5, region=region, **no_bias).sample_prior(x, draws=4000, seed=1)
lefts = np.arange(-5, 5, 0.5)
rates = [prior.sample_upcrossings(between=(left, left + 0.5)).mean() / 0.5 for left in lefts]

figure, (curves, counts, spread) = plt.subplots(3, figsize=(8, 6), sharex=True, layout="constrained")
curves.plot(x, prior.sample_function(x)[0, :3].T, lw=1)
counts.bar(lefts, rates, width=0.5, align="edge", edgecolor="white", label="simulated")
counts.plot(x, 1 / (2 * np.pi * step.lengthscale(x)), "k--", label="1 / (2π lengthscale)")
spread.plot(x, prior.variance(x))
counts.legend(frameon=False)
curves.set_ylabel("f")
counts.set_ylabel("upcrossings a unit")
_ = spread.set(xlabel="x", ylabel="variance", ylim=(0, 2))

# %% [markdown]
# ## Stationarity (figure 2)
#
# Each line is the covariance of f at two points a distance t apart, as their midpoint moves. With Poisson centers it
# is flat until the region ends at ±5, whether λ is fixed or λ² has a Gamma prior. Those two panels are exact. With
# normal centers (Williams, 1997), by simulation, it is flat nowhere.

# %%
unit = {"amplitude": 1.0, "s0": 1.0, "region": (-5, 5), **no_bias}
fixed, gamma = (pn.ConstantIntensity(squared_intensity=each) for each in (1.0, pn.priors.Gamma(shape=2, rate=2)))
williams = WilliamsRBFN(n_units=10, lengthscale=2**0.5, weight_sd=0.42, center_spread=1.0, **no_bias)
covariances = {
    "PoRB-Net, λ = 1": pn.PoRBNet(intensity=fixed, **unit).prior_covariance(x),
    "PoRB-Net, λ² ~ Gamma(2, 2)": pn.PoRBNet(intensity=gamma, **unit).prior_covariance(x),
    "Normal centers": williams.sample_prior(x, draws=10_000, seed=1).covariance(x),
}
figure, panels = plt.subplots(1, 3, figsize=(10, 3), sharey=True, layout="constrained")
for axes, (name, covariance) in zip(panels, covariances.items(), strict=True):
    for steps in (0, 20, 40, 60):
        axes.plot(x[steps:] - steps / 40, np.diagonal(covariance, steps), label=f"t = {steps / 20:g}")
    axes.set(title=name, xlabel="midpoint")
panels[0].set_ylabel("covariance")
_ = panels[-1].legend(frameon=False)

# %% [markdown]
# ## What it does to a posterior (figure 1)
#
# To compare models fairly, give them like priors. `match_prior` copies a GP's variance and rate of upcrossings,
# averaged over the range of the data.

# %%
seen_x, seen_y = np.array([-5, -1.5, 1.5, 5]), np.array([0.4, -0.9, 0.8, -0.3])
noise = pn.Gaussian(sd=0.1)
gp = GP(lengthscale=1.0, amplitude=1.0, bias_mean=0.0, family=noise).fit(seen_x, seen_y, seed=1)
porbnet = pn.PoRBNet(intensity=pn.ConstantIntensity(lengthscale=1.0), amplitude=1.0, family=noise)
bnn = BNN(lengthscale=1.0, weight_sd=1.0, center_spread=1.0, family=noise)

figure, panels = plt.subplots(1, 2, figsize=(10, 3.2), sharey=True, layout="constrained")
for axes, (name, model) in zip(panels, {"PoRB-Net": porbnet, "BNN": bnn}.items(), strict=True):
    band = match_prior(model, gp, seed=1).fit(seen_x, seen_y, seed=1, progress=False).predict(x)
    axes.fill_between(x, band["lower"], band["upper"], alpha=0.3, label="90% for f")
    axes.plot(x, band["mean"])
    axes.plot(x, gp.predict(x)[["lower", "upper"]], "k:", lw=1, label=["the GP's", "_"])
    axes.plot(seen_x, seen_y, "ko")
    axes.set(title=name, xlabel="x")
_ = panels[0].legend(frameon=False, ncols=2)

# %% [markdown]
# The gaps between the four points are about equal, so the doubt in each should be too. The PoRB-Net's band follows
# the GP's. The BNN's is too wide in the middle gap and too narrow in the outer ones.
#
# ## For your own data
#
# Start from the defaults, and look at what they imply before you fit. If the draws are rougher, smoother or wilder
# than anything that you would believe, change the lengthscale's prior or the amplitude.

# %%
figure = pn.PoRBNet().sample_prior("times", "accel", data=pn.datasets.motorcycle(), seed=1).plot()
