// The table of a graph's nodes.

import { byId, element } from "./dom.js";

const STAGES = ["ingest", "contours", "sampler", "cues", "aggregator", "regions"];
// A report covers a quarter of a second, which is too short to read a rate from.
const SMOOTHING = 0.5;
const STRAIN_MS = 15000;
let smoothed = new Map();
let strain = { count: 0, at: -Infinity };

/** Whether the graph has lately dropped frames or shed work to keep up. */
export function isStrained(reports) {
  const count = reports.reduce((sum, { drops, shed }) => sum + drops + shed, 0);
  strain = { count, at: count > strain.count ? performance.now() : strain.at };
  return performance.now() - strain.at < STRAIN_MS;
}

export const ingestOf = (reports, source) => reports.find(({ node }) => [`${source}_ingest`, "ingest"].includes(node));

export function showNodes(reports, source) {
  const nodes = reports.filter(({ node }) => node !== "viewer").map(smooth);
  smoothed = new Map(nodes.map((report) => [report.node, report]));
  nodes.sort((a, b) => rank(a) - rank(b) || a.node.localeCompare(b.node));
  byId("graph").hidden = !nodes.length;
  byId("nodes").replaceChildren(...nodes.map(row));
  const ingest = ingestOf(nodes, source);
  byId("headline").textContent = ingest ? `${milliseconds(ingest)} ms from frame to labels` : "";
}

function smooth(report) {
  const before = smoothed.get(report.node);
  if (!before?.rate) return report;
  const toward = (key) => before[key] + SMOOTHING * (report[key] - before[key]);
  return { ...report, rate: toward("rate"), latency: report.rate ? toward("latency") : before.latency };
}

const rank = ({ node }) => STAGES.findIndex((stage) => node.endsWith(stage)) + 1 || STAGES.length + 1;
const milliseconds = ({ latency }) => (1000 * latency).toFixed(1);
const counter = (count) => element("td", count ? "trouble" : "", count);

function row(report) {
  const measures = [report.rate.toFixed(1), milliseconds(report)].map((text) => element("td", "", text));
  return element("tr", "", element("th", "", report.node), ...measures, counter(report.drops), counter(report.errors));
}
