// Connects the controls, the player and the panels.

import { confidence, isOcclusion, lengthOf, nearest, route, vertices } from "./contours.js";
import { byId, element, sleep } from "./dom.js";
import { lean, showContour, showNoPatches, showPatches } from "./inspector.js";
import { isStrained, showNodes } from "./nodes.js";
import { Picture, SCALE } from "./picture.js";
import { Player } from "./player.js";
import { ask } from "./server.js";
import { Recording, Stream } from "./timeline.js";

const STATUS_MS = 1000;
const CLICK_REACH = 14;
const WAITING = "Waiting for the first frame";
const STATES = {
  waiting: "Waiting for the graph",
  live: "Live",
  running: "Running",
  paused: "Paused",
  stalled: "No frames from this source",
  incomplete: "Ended, incomplete",
  silent: "The graph doesn't answer",
  ended: "Finished",
  failed: "The graph failed",
  recording: "Recording",
  gone: "The viewer has stopped",
};

const picture = new Picture(byId("picture"));
const player = new Player({ show, changed: startedOrStopped, failed: (error) => notify(error.message) });
let status = { state: "waiting", sources: [], nodes: [], problems: [], source_states: {} };
let frame = null;
let image = null;
/** The chosen contour's id, where it was clicked, and the patches there once they are known. */
let selection = null;

function show(newFrame, newImage) {
  [frame, image] = [newFrame, newImage];
  const { start, end, live } = player.timeline;
  Object.assign(byId("timeline"), { min: start, max: end, value: frame.position });
  const time = live ? "" : `${frame.position.toFixed(2)} s`;
  byId("frame").textContent = [frame.name, `frame ${frame.seq}`, time].filter(Boolean).join(" · ");
  byId("markings-filter").hidden = !frame.contours.p_occlusion;
  notify("");
  select(selection?.id, selection?.near);
}

function visible() {
  const { contours } = frame;
  const [least, markings] = [byId("confidence").valueAsNumber / 100, byId("markings").checked];
  return [...contours.id.keys()].filter((i) => confidence(contours, i) >= least && (markings || isOcclusion(contours, i)));
}

const selectedIndex = () => (selection ? frame.contours.id.indexOf(selection.id) : -1);

function redraw() {
  byId("confidence-value").textContent = `${byId("confidence").value}%`;
  if (!frame) return;
  const [shown, index] = [visible(), selectedIndex()];
  picture.draw(frame, image, shown, index);
  byId("count").textContent = `${shown.length} of ${frame.contours.id.length}`;
  if (!selection?.patches) return;
  const colours = ["--front", "--behind"].map((name) => getComputedStyle(document.body).getPropertyValue(name));
  picture.markPatches(selection.patches, lean(frame.contours, index) > 0 ? colours : colours.reverse());
}

/** A contour stays selected from frame to frame, by its id. */
function select(id, near) {
  selection = id === undefined ? null : { id, near };
  const index = selectedIndex();
  showContour(frame.contours, index);
  redraw();
  if (index < 0) return;
  if (player.playing) showNoPatches("Pause to see them.");
  else examine(selection, index);
}

async function examine(asked, index) {
  const { jpeg, view_size, analysis, width, height, contours } = frame;
  const seen = { jpeg, view_size, analysis, size: [width, height] };
  const line = { points: vertices(contours, index), closed: contours.closed[index], near: asked.near };
  showNoPatches("Working them out…");
  let reason = "This contour is too near the frame's edge for patches to fit.";
  asked.patches = await ask("patches", { ...seen, ...line }).catch((error) => {
    reason = error instanceof TypeError ? "Patches need the viewer's server, which has stopped." : error.message;
  });
  if (asked !== selection) return;
  if (asked.patches) showPatches(asked.patches, contours, index);
  else showNoPatches(reason);
  redraw();
}

function choose(index, near) {
  select(frame.contours.id[index], near);
  if (index >= 0) player.pause();
}

/** From the longest contour to the shortest, for those who use no pointer. */
function chooseNext() {
  const lines = new Map(visible().map((index) => [index, route(frame.contours, index)]));
  const lengths = new Map([...lines].map(([index, line]) => [index, lengthOf(line)]));
  const order = [...lines.keys()].sort((a, b) => lengths.get(b) - lengths.get(a));
  const index = order[(order.indexOf(selectedIndex()) + 1) % order.length];
  if (index !== undefined) choose(index, lines.get(index)[lines.get(index).length >> 1]);
}

function togglePlay() {
  if (!player.timeline) return;
  if (player.playing) player.pause();
  else player.play();
}

function startedOrStopped() {
  showState();
  if (frame) select(selection?.id, selection?.near);
}

function notify(text) {
  byId("notice").textContent = text;
}

/** The chosen source's state, unless the graph's own overrides it. */
function sourceState() {
  const own = status.source_states[byId("source").value];
  return status.state === "running" || (status.state === "ended" && own === "incomplete") ? own : status.state;
}

function showState() {
  const own = sourceState();
  const state = ["live", "running"].includes(own) && !player.playing ? "paused" : own;
  byId("state").dataset.state = state;
  byId("state").textContent = STATES[state];
  player.finished = ["ended", "incomplete", "failed", "gone"].includes(own);
  if (!frame && player.timeline?.live) notify(player.finished ? "There is no picture of this source" : WAITING);
  byId("play").setAttribute("aria-label", player.playing ? "Pause" : "Play");
}

function openSource() {
  const source = byId("source").value;
  selection = frame = image = null;
  picture.clear();
  showContour(null, -1);
  for (const id of ["frame", "count"]) byId(id).textContent = "";
  notify(WAITING);
  player.open(status.state === "recording" ? new Recording(source, status.duration) : new Stream(source));
  showState();
}

function accept(latest) {
  const [previous, wasFinished] = [status, player.finished];
  status = latest;
  byId("title").textContent = status.title ?? "";
  const changed = (key) => String(status[key]) !== String(previous[key]);
  if (status.sources.length && ["sources", "title", "duration"].some(changed)) {
    byId("source").replaceChildren(...status.sources.map((name) => new Option(name, name)));
    byId("source").hidden = status.sources.length < 2;
    openSource();
  }
  showState();
  if (wasFinished && !player.finished && status.state === "running") player.play();
  player.sparing = isStrained(status.nodes);
  byId("problems").hidden = !status.problems.length;
  byId("problem-list").replaceChildren(...status.problems.map((text) => element("p", "", text)));
  showNodes(status.nodes, byId("source").value);
}

const KEYS = {
  " ": togglePlay,
  ArrowLeft: () => player.step("before"),
  ArrowRight: () => player.step("after"),
  Escape: () => select(),
  n: chooseNext,
};

document.addEventListener("keydown", (event) => {
  const action = KEYS[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  const controlsOwn = event.target.matches(event.key === " " ? "button, select, #markings" : "select, #confidence");
  if (!action || !frame || controlsOwn || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
byId("picture").addEventListener("click", (event) => {
  const point = picture.locate(event);
  if (frame) choose(nearest(frame.contours, visible(), point, CLICK_REACH / picture.zoom), point);
});
byId("play").addEventListener("click", togglePlay);
byId("back").addEventListener("click", KEYS.ArrowLeft);
byId("forward").addEventListener("click", KEYS.ArrowRight);
byId("timeline").addEventListener("input", (event) => player.timeline && player.seek(event.target.valueAsNumber));
byId("source").addEventListener("change", openSource);
byId("filters").addEventListener("input", redraw);
byId("scale").style.background = `linear-gradient(to right, ${SCALE})`;
new ResizeObserver(redraw).observe(byId("stage"));

for (;;) {
  accept(await ask("status").catch(() => ({ ...status, state: "gone", nodes: [] })));
  await sleep(player.timeline ? STATUS_MS : STATUS_MS / 5);
}
