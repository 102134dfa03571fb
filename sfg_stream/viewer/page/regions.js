// Measuring a frame's regions, and the panel that explains one.

import { byId, element, metres, paragraphs, percent } from "./dom.js";

const ROWS_TRIED = 9;

/** Where a row of the frame enters and leaves the region, from left to right. */
function crossings({ outline }, y) {
  const crossing = ([ax, ay], [bx, by]) => (ay > y === by > y ? [] : ax + ((y - ay) / (by - ay)) * (bx - ax));
  return outline.flatMap((ring) => ring.flatMap((point, i) => crossing(ring.at(i - 1), point))).sort((a, b) => a - b);
}

export function regionAt(regions, [x, y]) {
  return regions.find((region) => crossings(region, y).filter((at) => at < x).length % 2);
}

/** A point well inside: the middle of a wide stretch of a row, preferably a row near the middle. */
export function middleOf(region) {
  const [left, top, , bottom] = region.box;
  let [best, point] = [0, [left, top]];
  for (let row = 1; row <= ROWS_TRIED; row++) {
    const share = row / (ROWS_TRIED + 1);
    const y = top + share * (bottom - top);
    const xs = crossings(region, y);
    for (let i = 1; i < xs.length; i += 2) {
      const room = (xs[i] - xs[i - 1]) * share * (1 - share);
      if (room > best) [best, point] = [room, [(xs[i] + xs[i - 1]) / 2, y]];
    }
  }
  return point;
}

/** Longest border first. Each `relation` names its list in the panel, and `p` is the probability of that relation. */
export function neighbours(order, id) {
  const pairs = order.filter(({ front, behind }) => front === id || behind === id).sort((a, b) => b.length - a.length);
  return pairs.map(({ front, behind, p, p_occlusion }) => {
    const other = front === id ? behind : front;
    if (p_occlusion < 0.5) return { id: other, relation: "level-with", p: 1 - p_occlusion };
    return { id: other, relation: front === id ? "covers" : "covered-by", p };
  });
}

/** `choose(id)` is called when a neighbour is clicked. */
export function showRegion(frame, region, choose) {
  byId("region").hidden = !region;
  if (!region) return;
  byId("region-name").textContent = `Region ${region.id}`;
  byId("region-facts").textContent = `${region.area} px², age ${region.age}`;
  byId("region-words").replaceChildren(
    ...paragraphs(
      `Layer ${region.layer}, and ${percent(region.covered)} likely to be partly hidden.`,
      Number.isFinite(region.distance) && `It is ${metres(region.distance)} away.`,
    ),
  );
  for (const list of document.querySelectorAll(".neighbours")) list.replaceChildren();
  for (const { id, relation, p } of neighbours(frame.order, region.id)) {
    const distance = frame.regions.find((other) => other.id === id)?.distance;
    const facts = `${Number.isFinite(distance) ? `${metres(distance)} · ` : ""}${percent(p)} sure`;
    const button = element("button", "", `Region ${id} `, element("small", "", facts));
    button.addEventListener("click", () => choose(id));
    byId(relation).append(button);
  }
}
