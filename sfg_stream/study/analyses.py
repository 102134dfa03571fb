"""Each of the paper's analyses as a section of the report. Its figures are those for BSDS300 unless marked."""

from collections.abc import Iterator, Sequence

import numpy as np

from sfg_stream.study import estimates, plots
from sfg_stream.study.covariance import Covariance
from sfg_stream.study.findings import Finding, Section, accuracy, compared, signed_rank
from sfg_stream.study.sampling import FIGURE, GROUND, PATCH_SIZES, Pairs, Sample
from sfg_stream.study.spectra import as_presented, credit, cue_credit, half_turn, high_powers, log_power, spectra
from sfg_stream.study.svm_training import TrainedSvm
from sfg_stream.vision.anisotropy import ACROSS, ALONG, Analysis

_SHARP_SHARE = 1025 / 1475


def analyse(sample: Sample, svm: TrainedSvm) -> list[Section]:
    pairs, patches = sample.pairs, as_presented(sample.pairs)
    return [
        _sampling(sample),
        Section(
            "Oriented spectra (figure 3)",
            "The paper finds more power across the boundary than along it, in bins 3 to 8 of the figure side only.",
            plot=plots.oriented_spectra(patches),
        ),
        Section(
            "Wilcoxon signed-rank tests (sections 5.1 and 5.2)",
            "Two-sided, at the 0.05 level. As in the paper, they treat the pairs as independent.",
            _tests(pairs, paper_p=(0.20, 0.32, 2.79e-24, 3.03e-31, 0.72)),
        ),
        Section(
            "Power across against power along (figure 4, table 2)",
            "A line through the origin, fitted to the log powers. Its slope depends on the unit of power,"
            " which the paper doesn't give; ours is squared 8-bit gray levels.",
            list(_slopes(pairs, paper_slopes=(1.036, 0.998), paper_fits=(0.53, 0.71))),
            plots.power_scatter(patches),
        ),
        _single_patches(sample),
        _sharp_pairs(pairs),
        _covariance(sample),
        _patch_sizes(pairs),
        _image_sizes(sample),
        Section(
            "2D spectra (figure F.14)",
            "The paper finds the figure's power greatest across the boundary, and only a slight excess in the ground.",
            plot=plots.spectra_2d(patches),
        ),
        _svm(pairs, svm),
    ]


def _sampling(sample: Sample) -> Section:
    return Section(
        "The sample (section 4)",
        "Places are drawn at random from the boundary points with a known owner. The paper rejected clear T- and"
        " L-junctions by eye; here they are found in the truth's geometry.",
        [
            Finding("images", str(len(sample.paths)), "295"),
            Finding("patch pairs", str(len(sample.pairs)), "1475"),
            Finding("places rejected for a junction, %", f"{100 * sample.junction_share.mean():.1f}", "7.7"),
        ],
    )


def _tests(pairs: Pairs, paper_p: Sequence[float]) -> list[Finding]:
    patches = as_presented(pairs)
    unoriented, high = spectra(patches).mean(axis=2), high_powers(patches)
    contrasts = {
        "bin 1, figure against ground": unoriented[..., 0],
        "bins 1 to 8, figure against ground": unoriented.sum(axis=-1),
        "bins 3 to 8, figure against ground": high.mean(axis=-1),
        "figure, across against along": high[:, FIGURE],
        "ground, across against along": high[:, GROUND],
    }
    return [
        signed_rank(name, powers[:, 0], powers[:, 1], p)
        for (name, powers), p in zip(contrasts.items(), paper_p, strict=True)
    ]


def _slopes(pairs: Pairs, paper_slopes: Sequence[float], paper_fits: Sequence[float]) -> Iterator[Finding]:
    logs = log_power(high_powers(as_presented(pairs)))
    for side, name in ((FIGURE, "figure"), (GROUND, "ground")):
        x, y = logs[:, side, ALONG], logs[:, side, ACROSS]
        slope = estimates.ratio(x * y, x * x, pairs.image)
        yield compared(f"{name}, slope", slope, paper_slopes[side], digits=3)
        if slope and np.ptp(y):
            fit = 1 - np.mean((y - slope.value * x) ** 2) / y.var()
            yield Finding(f"{name}, R squared", f"{fit:.2f}", str(paper_fits[side]))


def _single_patches(sample: Sample) -> Section:
    pairs, patches, image = sample.pairs, as_presented(sample.pairs), sample.pairs.image
    return Section(
        "Accuracy from one patch pair, % (section 5.3)",
        "The side with the larger ratio of across to along is called the figure. The paper's window is off-centre,"
        " so it matters which side is analysed on top. Unless a row says otherwise a coin decides, since someone who"
        " has to find the figure can't place it first. That window keeps the mean out of bins 3 to 8 exactly, so"
        " inverting changes nothing here."
        ' Bartlett\'s window lets the mean in; for it the paper says only "very similar".',
        [
            accuracy("the paper's rule", credit(patches), image, 62.57),
            accuracy("inverted intensity", credit(255 - patches), image, 61.15),
            accuracy("Bartlett window", credit(patches, Analysis(window="bartlett")), image),
            accuracy("Bartlett window, mean removed", cue_credit(patches, Analysis(window="bartlett")), image),
            accuracy("centred Hamming window, as in the cue", cue_credit(patches, Analysis()), image),
            accuracy("figure always on top, as in appendix G", credit(pairs.patches), image),
            accuracy("ground always on top, as in figure 2", credit(half_turn(pairs.patches)), image),
            accuracy("junctions left in", credit(as_presented(sample.anywhere)), sample.anywhere.image),
        ],
    )


def _sharp_pairs(pairs: Pairs) -> Section:
    smoother_side = high_powers(as_presented(pairs)).sum(axis=2).min(axis=1)
    sharp = pairs.where(smoother_side >= np.quantile(smoother_side, 1 - _SHARP_SHARE))
    return Section(
        "Sharp pairs only (appendix E)",
        "The paper dropped the pairs with a side that looked blurred, and kept 69%. We keep the same share: those whose"
        " smoother side has the most power in bins 3 to 8. That also drops surfaces that are sharp but plain.",
        [
            Finding("patch pairs", str(len(sharp)), "1025"),
            accuracy("accuracy, %", credit(as_presented(sharp)), sharp.image, 63.41),
            *_tests(sharp, paper_p=(0.20, 0.30, 4.11e-14, 3.24e-23, 0.26)),
            *_slopes(sharp, paper_slopes=(1.038, 1.0), paper_fits=(0.48, 0.66)),
        ],
    )


def _covariance(sample: Sample) -> Section:
    covariance = Covariance.of(sample)
    return Section(
        "Covariance of errors against distance (figure 7)",
        "Each place gets a partner 1 to 50 pixels away, and every place is compared with every partner in its image."
        " The paper finds the covariance high within 5 pixels, about 0.02 at 30, and about zero past 100.",
        [
            compared("1 to 5 pixels", covariance.between(1, 5), None, digits=3),
            compared("27 to 33 pixels", covariance.smoothed_at(30), 0.02, digits=3),
            compared("101 to 200 pixels", covariance.between(101, 200), 0, digits=3),
        ],
        plots.error_covariance(covariance),
    )


def _patch_sizes(pairs: Pairs) -> Section:
    paper = {14: 61.96, 15: 60.47, 16: 62.57, 17: 60.61, 18: 60.63}
    return Section(
        "Accuracy by patch size, % (table A.4)",
        "The same places, cut at each size and rescaled to 16x16.",
        [
            accuracy(f"{size}x{size}", credit(as_presented(pairs, pairs.by_size[:, index])), pairs.image, paper[size])
            for index, size in enumerate(PATCH_SIZES)
        ],
    )


def _image_sizes(sample: Sample) -> Section:
    paper = {"up to 0.5": 63.36, "0.5 to 2": 68.14, "2 to 4": 68.3, "over 4": 67.05}
    pairs, size_class = sample.pairs, np.searchsorted([0.5, 2, 4], sample.megapixels)
    classes = [pairs.where(size_class[pairs.image] == index) for index in range(len(paper))]
    return Section(
        "Accuracy by image size, % (table B.5)",
        "The paper's figures here are for LabelMe, whose images range in size.",
        [
            accuracy(f"{name} megapixels, {len(part)} pairs", credit(as_presented(part)), part.image, figure)
            for part, (name, figure) in zip(classes, paper.items(), strict=True)
        ],
    )


def _svm(pairs: Pairs, svm: TrainedSvm) -> Section:
    test = pairs.where(svm.held_out)
    return Section(
        "RBF SVM on the four powers, % (table 3)",
        f"A third of the images is held out. Ten-fold cross-validation on the rest chose C = {svm.c:g} and gamma ="
        f" {svm.gamma:g}, for whitened log powers. The paper split the pairs at random, so one image could give both"
        " training and test pairs; our splits keep each image whole. The second row reuses that choice, which"
        " flatters it slightly.",
        [
            accuracy(f"held-out third, {len(test)} pairs", np.heaviside(svm.test_margins, 0.5), test.image, 69.25),
            accuracy("ten-fold cross-validation, all pairs", np.heaviside(svm.cross_margins, 0.5), pairs.image, 69.25),
            Finding("svm.json picks the same side as the full SVM", f"{100 * svm.fidelity:.1f}"),
        ],
    )
