// A frame with its labels, drawn as the overlay draws them: a white line, and a ribbon on the side that owns it.

import { confidence, isOcclusion, resample, route, shifted } from "./contours.js";
import { metres, themeColour } from "./dom.js";
import { middleOf, neighbours } from "./regions.js";

// Viridis from blue to yellow. Lightness and width both rise with confidence, so it needs no colour vision.
export const SCALE = ["#39568c", "#2f6c8e", "#26818e", "#1f958b", "#24aa83", "#42be71", "#77d153", "#bade28", "#fde725"];
// From the front layer backwards, as in the overlay.
export const LAYERS = ["#ff4628", "#c8328c", "#7832aa", "#283caa", "#0f2d6e", "#051432"];
const [BRIGHTNESS, TINT] = [0.72, 0.4];
// In CSS pixels: a smaller region has no room for its distance.
const ROOM_FOR_A_TAG = 70;
const [STEP, GAP] = [4, 1.4];
// Layers of a ribbon, each with its share of the width and its opacity.
const FADE = [[1, 0.3], [0.55, 0.8]];

export class Picture {
  #canvas;
  #context;
  #markingColour = themeColour("marking");
  /** CSS pixels to a pixel of the frame. */
  zoom = 1;

  constructor(canvas) {
    this.#canvas = canvas;
    this.#context = canvas.getContext("2d", { alpha: false });
  }

  clear() {
    this.#canvas.width = this.#canvas.height = 0;
    this.#canvas.style.width = this.#canvas.style.height = "0";
  }

  /** Where a pointer event fell, in the frame's coordinates. */
  locate({ offsetX, offsetY }) {
    return [offsetX / this.zoom - 0.5, offsetY / this.zoom - 0.5];
  }

  /** `shown` index the frame's contours, and `selected` is one of them or -1. `region` is one of `regions`, if any. */
  draw(frame, image, { shown, selected, regions, region }) {
    const context = this.#context;
    this.#fit(frame);
    context.globalAlpha = 1;
    context.fillStyle = "#000";
    context.fillRect(-1, -1, frame.width + 1, frame.height + 1);
    context.globalAlpha = BRIGHTNESS;
    context.drawImage(image, -0.5, -0.5, frame.width, frame.height);
    context.lineJoin = "round";
    if (regions.length) this.#tintRegions(regions, frame);
    this.#drawContours(frame.contours, shown, selected < 0 ? 1 : 0.9, 1);
    if (selected >= 0) this.#drawContours(frame.contours, [selected], 1, 1.6);
    this.#tagRegions(regions, frame.order, region);
  }

  /** Outlines the left and the right patch in these colours. */
  markPatches({ position: [x, y], tangent: [tx, ty], scale, patches }, colours) {
    const context = this.#context;
    const size = patches[0].length;
    context.save();
    context.globalAlpha = 1;
    context.transform(scale * tx, scale * ty, -scale * ty, scale * tx, x, y);
    for (const [side, top] of [-size - 0.5, 0.5].entries()) {
      for (const [colour, width] of [["#000", 4], [colours[side], 2]]) {
        context.strokeStyle = colour;
        context.lineWidth = width / (this.zoom * scale);
        context.strokeRect(-size / 2, top, size, size);
      }
    }
    context.restore();
  }

  #fit({ width, height }) {
    const canvas = this.#canvas;
    this.zoom = Math.min(canvas.parentElement.clientWidth / width, canvas.parentElement.clientHeight / height);
    const [across, down] = [width, height].map((side) => Math.max(1, Math.round(side * this.zoom * devicePixelRatio)));
    if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
    canvas.style.width = `${across / devicePixelRatio}px`;
    canvas.style.height = `${down / devicePixelRatio}px`;
    // Pixel centres are at whole numbers.
    const [scaleX, scaleY] = [across / width, down / height];
    this.#context.setTransform(scaleX, 0, 0, scaleY, scaleX / 2, scaleY / 2);
  }

  #tintRegions(regions, { width, height }) {
    const context = this.#context;
    // The picture turns gray first, or a red thing at the back would pass for the front layer.
    Object.assign(context, { globalAlpha: 1, globalCompositeOperation: "saturation" });
    context.fillRect(-1, -1, width + 1, height + 1);
    Object.assign(context, { globalCompositeOperation: "source-over", strokeStyle: "#fff", lineWidth: 1 / this.zoom });
    for (const region of regions) {
      context.globalAlpha = TINT;
      context.fillStyle = LAYERS[Math.min(region.layer, LAYERS.length - 1)];
      this.#traceRings(region.outline).fill("evenodd");
      context.globalAlpha = TINT / 2;
      context.stroke();
    }
  }

  /** The selected region and its neighbours get their ids. With none selected, the larger ones get their distances. */
  #tagRegions(regions, order, selected) {
    const context = this.#context;
    Object.assign(context, { globalAlpha: 1, fillStyle: "#fff", strokeStyle: "#fff", lineWidth: 3 / this.zoom });
    if (selected) this.#traceRings(selected.outline).stroke();
    const named = selected ? [selected.id, ...neighbours(order, selected.id).map(({ id }) => id)] : [];
    for (const region of regions) {
      const roomy = !selected && Math.sqrt(region.area) * this.zoom > ROOM_FOR_A_TAG;
      if (named.includes(region.id)) this.#write(region.id, middleOf(region));
      else if (roomy && Number.isFinite(region.distance)) this.#write(metres(region.distance), middleOf(region));
    }
  }

  #write(text, [x, y]) {
    const context = this.#context;
    context.save();
    context.transform(1 / this.zoom, 0, 0, 1 / this.zoom, x, y);
    Object.assign(context, { font: "600 13px system-ui", textAlign: "center", strokeStyle: "#000", lineWidth: 3 });
    context.strokeText(text, 0, 4);
    context.fillText(text, 0, 4);
    context.restore();
  }

  #drawContours(contours, indices, opacity, boldness) {
    const context = this.#context;
    const unit = 1 / this.zoom;
    // Full-width ribbons would bury a small picture.
    const diagonal = Math.hypot(this.#canvas.width, this.#canvas.height) / devicePixelRatio;
    const breadth = boldness * Math.min(1, 0.3 + diagonal / 1400);
    const lines = indices.map((index) => resample(route(contours, index), STEP * unit));
    indices.forEach((index, i) => {
      // The selected contour keeps its ribbon, because the panel speaks of it.
      if (!contours.figure[index] || !(isOcclusion(contours, index) || boldness > 1)) return;
      const sureness = 2 * confidence(contours, index) - 1;
      const reach = contours.figure[index] * (6 + 6 * sureness) * unit * breadth;
      context.fillStyle = SCALE[Math.round(sureness * (SCALE.length - 1))];
      // White is lost against yellow without a gap.
      const start = shifted(lines[i], contours.figure[index] * GAP * unit * breadth);
      for (const [share, alpha] of FADE) {
        context.globalAlpha = alpha * opacity;
        this.#trace([...start, ...shifted(lines[i], share * reach).reverse()]).fill();
      }
    });
    context.globalAlpha = opacity;
    // Lines no wider than a device pixel are far quicker to draw.
    context.lineWidth = boldness > 1 ? 2.5 * unit : unit;
    indices.forEach((index, i) => {
      const occludes = isOcclusion(contours, index);
      context.strokeStyle = !occludes ? this.#markingColour : contours.figure[index] ? "#fff" : "#969696";
      context.setLineDash(occludes ? [] : [5 * unit, 4 * unit]);
      this.#trace(lines[i]).stroke();
    });
    context.setLineDash([]);
  }

  #traceRings(rings) {
    this.#context.beginPath();
    for (const ring of rings) {
      this.#context.moveTo(...ring.at(-1));
      for (const [x, y] of ring) this.#context.lineTo(x, y);
    }
    return this.#context;
  }

  #trace(line) {
    this.#context.beginPath();
    for (const [x, y] of line) this.#context.lineTo(x, y);
    return this.#context;
  }
}
