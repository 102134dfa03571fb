// Reading and measuring a frame's contours. Coordinates are the input frame's: x right, y down.

export const confidence = (contours, index) => Math.max(contours.p_left[index], 1 - contours.p_left[index]);
export const isOcclusion = (contours, index) => (contours.p_occlusion?.[index] ?? 1) >= 0.5;

export function vertices({ points, offsets }, index) {
  const found = [];
  for (let i = offsets[index]; i < offsets[index + 1]; i++) found.push([points[2 * i], points[2 * i + 1]]);
  return found;
}

/** The vertices, back to the first again if the contour is closed. */
export function route(contours, index) {
  const found = vertices(contours, index);
  return contours.closed[index] ? [...found, found[0]] : found;
}

export const distance = ([ax, ay], [bx, by]) => Math.sqrt((bx - ax) ** 2 + (by - ay) ** 2);
export const lengthOf = (line) => line.reduce((sum, point, i) => sum + (i && distance(line[i - 1], point)), 0);

/** Points about `step` apart, with both ends kept. */
export function resample(line, step) {
  const length = lengthOf(line);
  const stride = length / Math.min(Math.max(1, Math.round(length / step)), 10000);
  const even = [line[0]];
  let next = stride;
  let travelled = 0;
  for (let i = 1; i < line.length; i++) {
    const [[ax, ay], [bx, by]] = [line[i - 1], line[i]];
    const edge = distance(line[i - 1], line[i]);
    for (; next < Math.min(travelled + edge, length - stride / 2); next += stride) {
      const share = (next - travelled) / edge;
      even.push([ax + share * (bx - ax), ay + share * (by - ay)]);
    }
    travelled += edge;
  }
  even.push(line.at(-1));
  return even;
}

/** The line moved to its left, or with a negative `reach` to its right. Left of (tx, ty) is (ty, -tx). */
export function shifted(line, reach) {
  return line.map(([x, y], i) => {
    const [from, to] = [line[Math.max(0, i - 1)], line[Math.min(line.length - 1, i + 1)]];
    const scale = reach / (distance(from, to) || Infinity);
    return [x + scale * (to[1] - from[1]), y - scale * (to[0] - from[0])];
  });
}

/** Of the contours at `indices`, the nearest to `point` within `reach`, or -1. */
export function nearest(contours, indices, point, reach) {
  let best = -1;
  for (const index of indices) {
    const line = route(contours, index);
    line.forEach((end, i) => {
      const gap = gapToEdge(point, line[Math.max(0, i - 1)], end);
      if (gap < reach) [best, reach] = [index, gap];
    });
  }
  return best;
}

function gapToEdge([x, y], [ax, ay], [bx, by]) {
  const along = ((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / ((bx - ax) ** 2 + (by - ay) ** 2 || 1);
  const share = Math.min(1, Math.max(0, along));
  return distance([x, y], [ax + share * (bx - ax), ay + share * (by - ay)]);
}
