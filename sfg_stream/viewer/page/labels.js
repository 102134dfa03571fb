// The frame on show: what the filters leave of its labels, which of them is selected, and the panels about that.

import { confidence, isOcclusion, lengthOf, nearest, route, vertices } from "./contours.js";
import { byId, themeColour } from "./dom.js";
import { lean, showContour, showNoPatches, showPatches } from "./inspector.js";
import { LAYERS, Picture, SCALE } from "./picture.js";
import { regionAt, showRegion } from "./regions.js";
import { ask } from "./server.js";

// In CSS pixels. Among regions, a click has to be nearer to mean a contour.
const [CLICK_REACH, CLICK_REACH_AMONG_REGIONS] = [14, 6];

export class LabelsView {
  #picture = new Picture(byId("picture"));
  #player;
  #frame = null;
  #image = null;
  /** `{region}` or `{contour, near, patches}`. It holds an id, so it lasts from frame to frame. */
  #selection = {};

  constructor(player) {
    this.#player = player;
    byId("picture").addEventListener("click", (event) => this.#frame && this.#chooseAt(this.#picture.locate(event)));
    byId("filters").addEventListener("input", () => this.refresh());
    byId("scale").style.background = `linear-gradient(to right, ${SCALE})`;
    byId("layers").style.background = `linear-gradient(to right, ${LAYERS})`;
    new ResizeObserver(() => this.#frame && this.#draw()).observe(byId("stage"));
    this.clear();
  }

  show(frame, image) {
    [this.#frame, this.#image] = [frame, image];
    this.refresh();
  }

  clear() {
    [this.#frame, this.#selection] = [null, {}];
    this.#picture.clear();
    byId("count").textContent = "";
    this.refresh();
  }

  refresh() {
    const frame = this.#frame;
    this.#selection = { ...this.#selection, patches: null };
    const { selected, regions, region } = this.#visible();
    byId("confidence-value").textContent = `${byId("confidence").value}%`;
    byId("markings-filter").hidden = !frame?.contours.p_occlusion;
    byId("markings-legend").hidden = !(frame?.contours.p_occlusion && byId("markings").checked);
    byId("regions-filter").hidden = !frame?.regions;
    for (const id of ["regions-legend", "region-hint", "region-key"]) byId(id).hidden = !regions.length;
    byId("hint").hidden = selected >= 0 || Boolean(region);
    showContour(frame?.contours, selected);
    showRegion(frame, region, (id) => this.choose({ region: id }));
    if (frame) this.#draw();
    if (selected < 0) return;
    if (this.#player.playing) showNoPatches("Pause to see them.");
    else this.#examine(selected);
  }

  choose(selection) {
    this.#selection = selection;
    if (Object.keys(selection).length) this.#player.pause();
    this.refresh();
  }

  /** From the longest to the shortest, for those who use no pointer. */
  chooseNextContour() {
    const { shown, selected } = this.#visible();
    const lines = new Map(shown.map((index) => [index, route(this.#frame.contours, index)]));
    const index = following(shown, selected, (each) => lengthOf(lines.get(each)));
    const line = lines.get(index);
    if (line) this.choose({ contour: this.#frame.contours.id[index], near: line[line.length >> 1] });
  }

  chooseNextRegion() {
    const { regions, region } = this.#visible();
    if (regions.length) this.choose({ region: following(regions, region, ({ area }) => area).id });
  }

  #chooseAt(point) {
    const [{ contours }, { shown, regions }] = [this.#frame, this.#visible()];
    const region = regionAt(regions, point);
    const reach = (region ? CLICK_REACH_AMONG_REGIONS : CLICK_REACH) / this.#picture.zoom;
    const index = nearest(contours, shown, point, reach);
    this.choose(index >= 0 ? { contour: contours.id[index], near: point } : region ? { region: region.id } : {});
  }

  /** What a filter hides doesn't count as selected. */
  #visible() {
    const contours = this.#frame?.contours ?? { id: [] };
    const [least, markings] = [byId("confidence").valueAsNumber / 100, byId("markings").checked];
    const passes = (index) => confidence(contours, index) >= least && (markings || isOcclusion(contours, index));
    const shown = [...contours.id.keys()].filter(passes);
    const selected = shown.find((index) => contours.id[index] === this.#selection.contour) ?? -1;
    const regions = (byId("regions").checked && this.#frame?.regions) || [];
    return { shown, selected, regions, region: regions.find(({ id }) => id === this.#selection.region) };
  }

  #draw() {
    const [{ contours }, { patches }, visible] = [this.#frame, this.#selection, this.#visible()];
    this.#picture.draw(this.#frame, this.#image, visible);
    byId("count").textContent = `${visible.shown.length} of ${contours.id.length}`;
    if (!patches) return;
    const colours = ["front", "behind"].map(themeColour);
    this.#picture.markPatches(patches, lean(contours, visible.selected) > 0 ? colours : colours.reverse());
  }

  async #examine(index) {
    const [{ jpeg, view_size, analysis, width, height, contours }, asked] = [this.#frame, this.#selection];
    const seen = { jpeg, view_size, analysis, size: [width, height] };
    const line = { points: vertices(contours, index), closed: contours.closed[index], near: asked.near };
    showNoPatches("Working them out…");
    let reason = "This contour is too near the frame's edge for patches to fit.";
    asked.patches = await ask("patches", { ...seen, ...line }).catch((error) => {
      reason = error.message;
    });
    if (asked !== this.#selection) return;
    if (asked.patches) showPatches(asked.patches, contours, index);
    else showNoPatches(reason);
    this.#draw();
  }
}

/** The next smaller item, or the largest after the smallest or after none. */
function following(items, current, sizeOf) {
  const order = items.map((item) => [item, sizeOf(item)]).sort((a, b) => b[1] - a[1]).map(([item]) => item);
  return order[(order.indexOf(current) + 1) % order.length];
}
