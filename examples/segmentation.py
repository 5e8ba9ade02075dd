"""Cuts the coins out of a photograph, starting from its brightest and darkest pixels.

Each other pixel gets the chance that a random walk from it, which avoids crossing edges, meets a
bright seed before a dark one. That is a Dirichlet problem for the image's Laplacian.
"""

from __future__ import annotations

import argparse

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import data, measure, transform

import gpusolve

DARK, BRIGHT = 0.04, 0.3  # grey levels above the background, beyond which a pixel is a seed
LARGER_THAN_A_COIN = 80  # pixels, before zooming
SMALLEST_COIN = 0.003  # of the picture


def chances(image: np.ndarray, dark: np.ndarray, bright: np.ndarray, device: str) -> np.ndarray:
    L = gpusolve.gallery.image_grid(image, contrast=2000)
    chance, free = bright.ravel().astype(float), ~(dark | bright).ravel()
    print(f"Solving for {free.sum():,} of {free.size:,} pixels", flush=True)
    chance[free] = gpusolve.solve(L[free][:, free], -(L @ chance)[free], device=device)
    return chance.reshape(image.shape)


def draw(image: np.ndarray, seeds: np.ndarray, chance: np.ndarray, path: str) -> None:
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    left, middle, right = figure.subplots(1, 3)
    left.imshow(image, "gray")
    left.imshow(np.ma.masked_equal(seeds, 0), "coolwarm", interpolation="nearest")
    middle.imshow(chance, "viridis")
    right.imshow(image, "gray")
    right.contour(chance, [0.5], colors="gold", linewidths=1.2)
    for ax, title in zip(figure.axes, ("seeds", "chance of a coin", "outlines"), strict=True):
        ax.set(title=title, xticks=[], yticks=[])
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zoom", type=float, default=2.0, help="enlarges the photograph")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--picture", default="segmentation.png")
    options = parser.parse_args()
    if not 0.1 <= options.zoom <= 30:
        parser.error("--zoom must be from 0.1 to 30")

    image = transform.rescale(data.coins(), options.zoom)
    smooth = ndimage.gaussian_filter(image, options.zoom)
    relief = ndimage.white_tophat(
        smooth, round(LARGER_THAN_A_COIN * options.zoom)
    )  # evens the light
    dark, bright = relief < DARK, relief > BRIGHT
    chance = chances(image, dark, bright, options.device)
    areas = np.bincount(measure.label(chance > 0.5).ravel())[1:]
    print(f"coins found: {(areas > SMALLEST_COIN * image.size).sum()}")
    draw(image, bright.astype(int) - dark, chance, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    main()
