"""The paper's figures, drawn from our sample."""

import numpy as np
from matplotlib.figure import Figure

from sfg_stream.study.covariance import FARTHEST, Covariance
from sfg_stream.study.sampling import FIGURE, GROUND, PATCH_SIZE
from sfg_stream.study.spectra import BINS, high_powers, log_power, mean_2d_spectra, spectra
from sfg_stream.vision.anisotropy import ACROSS, ALONG

_SIDES = ((FIGURE, "figure", "#0072b2"), (GROUND, "ground", "#d55e00"))


def oriented_spectra(patches: np.ndarray) -> Figure:
    figure, power, bins = _figure(), spectra(patches), np.arange(1, BINS + 1)
    levels, excess = figure.subplots(1, 2)
    for side, name, colour in _SIDES:
        for orientation, label, style in ((ACROSS, "across", "-"), (ALONG, "along", "--")):
            mean, error = _mean_and_error(power[:, side, orientation])
            levels.errorbar(bins, mean, error, color=colour, linestyle=style, capsize=2, label=f"{name}, {label}")
        levels.plot(bins, power[:, side].mean(axis=(0, 1)), ":", color=colour, label=f"{name}, unoriented")
        mean, error = _mean_and_error(log_power(power[:, side, ACROSS]) - log_power(power[:, side, ALONG]))
        excess.bar(bins + 0.4 * side - 0.2, mean, 0.4, yerr=error, color=colour, label=name)
    levels.set(yscale="log", xlabel="bin (1 is the mean)", ylabel="mean power", title="Spectra, with standard errors")
    excess.set(xlabel="bin", ylabel="mean log10(across / along)", title="Anisotropy in each bin", xticks=bins)
    excess.axhline(0, color="black", linewidth=0.8)
    levels.legend()
    excess.legend()
    return figure


def power_scatter(patches: np.ndarray) -> Figure:
    figure, logs = _figure(height=5), log_power(high_powers(patches))
    axes = figure.subplot_mosaic([["scatter", "along"], ["scatter", "across"], ["scatter", "diagonal"]])
    for side, name, colour in _SIDES:
        across, along = logs[:, side, ACROSS], logs[:, side, ALONG]
        axes["scatter"].scatter(along, across, 6, colour, alpha=min(0.5, 20 / len(logs) ** 0.5), lw=0)
        axes["scatter"].plot(along.mean(), across.mean(), "*D"[side], ms=(14, 7)[side], color=colour, mec="black")
        for key, values in (("along", along), ("across", across), ("diagonal", across - along)):
            axes[key].hist(values, 30, histtype="step", color=colour, label=name, log=key == "diagonal")
    axes["scatter"].axline((0, 0), slope=1, color="black", linewidth=0.8)
    axes["scatter"].set(xlabel="log10 power along", ylabel="log10 power across", aspect="equal")
    axes["scatter"].set_title("Bins 3 to 8; the large marks are means")
    for key, label in (("along", "power along"), ("across", "power across"), ("diagonal", "(across / along)")):
        axes[key].set(xlabel=f"log10 {label}", ylabel="patches")
    axes["along"].legend()
    return figure


def error_covariance(covariance: Covariance) -> Figure:
    figure, distances = _figure(height=3.4), np.r_[1:50:2, 50 : FARTHEST + 1 : 5]
    value, low, high = np.array([covariance.smoothed_at(each) or (np.nan,) * 3 for each in distances]).T
    axes = figure.subplots()
    axes.plot(distances, value, color=_SIDES[0][2], label="ours, averaged over 7 pixels")
    axes.fill_between(distances, low, high, color=_SIDES[0][2], alpha=0.2, linewidth=0, label="95% interval")
    axes.plot(30, 0.02, "o", color="black", label="the one value that the paper states")
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlabel="distance in pixels", ylabel="covariance of errors", xlim=(0, FARTHEST))
    axes.legend()
    return figure


def spectra_2d(patches: np.ndarray) -> Figure:
    figure, power = _figure(height=3.2), mean_2d_spectra(patches)
    low, high = -PATCH_SIZE / 2 - 0.5, PATCH_SIZE / 2 - 0.5
    placing = {"origin": "lower", "extent": (low, high, low, high)}
    axes = figure.subplots(1, 3)
    for side, name, _ in _SIDES:
        # The mean's peak would use up the colour scale.
        shown = axes[side].imshow(power[side], vmin=power.min(), vmax=np.percentile(power, 96), **placing)
        axes[side].set(title=name, xlabel="frequency along", ylabel="frequency across")
    figure.colorbar(shown, ax=axes[:2], label="mean log10 power", shrink=0.8)
    excess = power[FIGURE] - power[GROUND]
    shown = axes[2].imshow(excess, cmap="RdBu", vmin=-abs(excess).max(), vmax=abs(excess).max(), **placing)
    axes[2].set(title="figure less ground", xlabel="frequency along")
    figure.colorbar(shown, ax=axes[2], shrink=0.8)
    return figure


def _figure(height: float = 4) -> Figure:
    return Figure(figsize=(10, height), layout="constrained")


def _mean_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))
