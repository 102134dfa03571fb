// Why a contour got its label. Left and right depend on a direction that nobody sees, so this speaks of the ribbon.

import { confidence, lengthOf, route } from "./contours.js";
import { byId, element, metres, paragraphs, percent } from "./dom.js";

const PLOT = { width: 220, height: 54 };
// As in the cue, this gives a flat patch a ratio of 1.
const FLAT_POWER = 1e-3;

/** +1 if the left side is the likelier figure, else -1. */
export const lean = (contours, index) => (contours.p_left[index] >= 0.5 ? 1 : -1);

export function showContour(contours, index) {
  byId("inspector").hidden = index < 0;
  if (index < 0) return;
  const decided = contours.figure[index] !== 0;
  const occlusion = contours.p_occlusion ? `, and ${percent(contours.p_occlusion[index])} that it is an occlusion` : "";
  byId("contour-name").textContent = `Contour ${contours.id[index]}`;
  byId("contour-facts").textContent = `${Math.round(lengthOf(route(contours, index)))} px, age ${contours.age[index]}`;
  byId("confidence-figure").textContent = percent(confidence(contours, index));
  byId("verdict-words").textContent =
    (decided ? "that the ribbon's side is in front" : "for the likelier side, too little to call") + occlusion;
  byId("measures").replaceChildren(...measures(contours.depth?.[index], contours.step?.[index], contours.advance[index]));
  const cues = Object.entries(contours.cues).map(([name, column]) => [name, lean(contours, index) * column[index]]);
  const full = Math.max(2, ...cues.map(([, evidence]) => Math.abs(evidence)));
  byId("cues").replaceChildren(...cues.map(([name, evidence]) => cueRow(name, evidence, full)));
}

/** `view` is the server's answer. The likelier figure goes on top, so the contour runs between the two patches. */
export function showPatches(view, contours, index) {
  const [front, behind] = lean(contours, index) > 0 ? [0, 1] : [1, 0];
  const names = contours.figure[index] ? ["In front", "Behind"] : ["Likelier in front", "Likelier behind"];
  const rows = [front, behind].map((side, row) =>
    element(
      "div",
      row ? "side" : "side front",
      patchCanvas(view.patches[side], view.patches.flat(2), front === 1),
      element("p", "", names[row], element("span", "", `across ÷ along = ${Number(ratio(view, side).toPrecision(3))}`)),
      spectrumPlot(view, side),
    ),
  );
  const { left, right } = view.votes;
  byId("sides").replaceChildren(...rows);
  byId("patch-note").textContent =
    "Power by frequency across (solid) and along (dashed) the contour. The larger ratio in the shaded band votes " +
    `to be in front: the upper side has it at ${front ? right : left} of ${left + right} places.`;
}

export function showNoPatches(reason) {
  byId("sides").replaceChildren();
  byId("patch-note").textContent = reason;
}

function measures(depth, step, advance) {
  const speed = Math.round(Math.abs(advance));
  return paragraphs(
    Number.isFinite(depth) && `The side in front is ${metres(depth)} away.`,
    Number.isFinite(step) && `The step in depth is ${metres(step)}.`,
    speed && `It is ${advance > 0 ? "covering" : "uncovering"} what lies behind, at ${speed} px a second.`,
  );
}

function cueRow(name, evidence, full) {
  const bar = element("i", evidence >= 0 ? "for" : "against");
  bar.style.width = `${(50 * Math.abs(evidence)) / full}%`;
  const figure = `${evidence >= 0 ? "+" : "−"}${Math.abs(evidence).toFixed(2)}`;
  return element("div", "cue", element("span", "", name), element("div", "track", bar), element("span", "", figure));
}

function ratio({ spectra, band: [first, last] }, side) {
  const [across, along] = spectra[side].map((bins) => bins.slice(first - 1, last).reduce((a, b) => a + b, FLAT_POWER));
  return across / along;
}

/** Stretched over the grays of both patches, because texture is often faint. */
function patchCanvas(patch, grays, turned) {
  const canvas = Object.assign(element("canvas", ""), { width: patch.length, height: patch.length });
  const darkest = Math.min(...grays);
  const range = Math.max(...grays) - darkest || 1;
  const pixels = (turned ? patch.flat().reverse() : patch.flat()).map((gray) => (255 * (gray - darkest)) / range);
  const bytes = Uint8ClampedArray.from(pixels.flatMap((gray) => [gray, gray, gray, 255]));
  canvas.getContext("2d").putImageData(new ImageData(bytes, patch.length), 0, 0);
  return canvas;
}

/** Logarithmic, on one scale for both sides, and without the mean's bin. */
function spectrumPlot({ spectra, band: [first, last] }, side) {
  const logs = spectra.map((pair) => pair.map((bins) => bins.slice(1).map((power) => Math.log(power + FLAT_POWER))));
  const [low, high] = [Math.min(...logs.flat(2)), Math.max(...logs.flat(2))];
  const x = (bin) => (PLOT.width * Math.max(0, bin - 2)) / (logs[0][0].length - 1);
  const y = (value) => PLOT.height * (0.95 - (0.9 * (value - low)) / (high - low || 1));
  const plot = shape("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, preserveAspectRatio: "none" });
  plot.append(
    shape("rect", { class: "band", x: x(first), width: x(last) - x(first), height: PLOT.height, rx: 3 }),
    ...["across", "along"].map((name, direction) =>
      shape("polyline", { class: name, points: logs[side][direction].map((value, i) => [x(i + 2), y(value)]) }),
    ),
  );
  return plot;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}
