// Connects the controls, the player and the panels.

import { byId, paragraphs, sleep } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { LabelsView } from "./labels.js";
import { ingestOf, isStrained, showNodes } from "./nodes.js";
import { Player } from "./player.js";
import { ask } from "./server.js";
import { FIRST, LATEST, Timeline } from "./timeline.js";

const [STATUS_MS, ALERT_MS] = [1000, 5000];
const STATES = {
  waiting: "Waiting for the graph",
  live: "Live",
  running: "Running",
  playing: "Playing",
  paused: "Paused",
  stalled: "No frames from this source",
  incomplete: "Ended, incomplete",
  silent: "The graph doesn't answer",
  ended: "Finished",
  failed: "The graph failed",
  gone: "The viewer has stopped",
};

const player = new Player({ show, changed: startedOrStopped, failed: (error) => showAlert(error.message) });
const labels = new LabelsView(player);
let status = { state: "waiting", sources: [], nodes: [], problems: [], source_states: {} };
let alertTimer;

function show(frame, image) {
  const time = player.timeline.recorded && `${frame.position.toFixed(2)} s`;
  const facts = [`frame ${frame.seq}`, time, frame.depth_missing && "no depth"].filter(Boolean).join(" · ");
  Object.assign(byId("frame-name"), { textContent: frame.name, title: frame.name });
  byId("frame-number").textContent = frame.name ? ` · ${facts}` : facts;
  byId("notice").textContent = "";
  showProgress();
  labels.show(frame, image);
}

/** The timeline covers the whole of a file whose length is known, and otherwise what can be gone to. */
function showProgress() {
  const { position, span: [first, last] } = player.frame ?? { position: 0, span: [0, 0] };
  const total = ingestOf(status.nodes, byId("source").value)?.total;
  const [min, max] = total && player.frame ? [0, player.timeline.finished ? last : Math.max(total - 1, last)] : [first, last];
  const timeline = Object.assign(byId("timeline"), { min, max, value: position });
  timeline.style.setProperty("--from", `${(100 * (first - min)) / (max - min || 1)}%`);
  timeline.style.setProperty("--to", `${(100 * (last - min)) / (max - min || 1)}%`);
}

function showAlert(text) {
  byId("alert").textContent = text;
  clearTimeout(alertTimer);
  alertTimer = setTimeout(() => (byId("alert").textContent = ""), ALERT_MS);
}

function startedOrStopped() {
  showState();
  labels.refresh();
}

/** The chosen source's state, unless the graph's own overrides it. */
function sourceState() {
  if (status.state === "recording") return "playing";
  const own = status.source_states[byId("source").value];
  return status.state === "running" || (status.state === "ended" && own === "incomplete") ? own : status.state;
}

function showState() {
  const [own, { timeline, playing }] = [sourceState(), player];
  const state = ["live", "running", "playing"].includes(own) && !playing ? "paused" : own;
  byId("state").dataset.state = state;
  byId("state").textContent = STATES[state];
  byId("play").setAttribute("aria-label", playing ? "Pause" : "Play");
  if (!timeline) return;
  describe(timeline);
  const none = own === "gone" || (timeline.finished && !timeline.recorded);
  if (!player.frame) byId("notice").textContent = none ? "There is no picture of this source" : "Waiting for the first frame";
}

function describe(timeline) {
  timeline.finished = timeline.recorded || ["ended", "incomplete", "failed"].includes(sourceState());
  timeline.live = ["live", "stalled"].includes(status.source_states[timeline.source]);
  return timeline;
}

function openSource() {
  const source = byId("source").value;
  sessionStorage.setItem("source", source);
  labels.clear();
  for (const id of ["frame-name", "frame-number"]) byId(id).textContent = "";
  const key = JSON.stringify([status.title, status.duration, status.run, source]);
  player.open(describe(new Timeline(source, status.state === "recording", key)));
  showProgress();
  showState();
}

function accept(latest) {
  const previous = status;
  status = latest;
  byId("title").textContent = status.title ?? "";
  const changed = (key) => String(status[key]) !== String(previous[key]);
  if (status.sources.length && ["sources", "title", "duration", "run"].some(changed)) {
    const chosen = sessionStorage.getItem("source");
    byId("source").replaceChildren(...status.sources.map((name) => new Option(name, name, false, name === chosen)));
    byId("source").hidden = status.sources.length < 2;
    openSource();
  }
  showState();
  if (!byId("timeline").matches(":active")) showProgress();
  player.sparing = isStrained(status.nodes);
  byId("problems").hidden = !status.problems.length;
  byId("problem-list").replaceChildren(...paragraphs(...status.problems));
  showNodes(status.nodes, byId("source").value);
}

const onceOpen = (action) => (event) => player.timeline && action(event);
const KEYS = {
  " ": onceOpen(() => player.toggle()),
  ArrowLeft: onceOpen(() => player.back()),
  ArrowRight: onceOpen(() => player.forward()),
  Home: onceOpen(() => player.seek(FIRST)),
  End: onceOpen(() => player.seek(LATEST)),
  Escape: () => labels.choose({}),
  n: () => labels.chooseNextContour(),
  r: () => labels.chooseNextRegion(),
};

listenForKeys(KEYS);
byId("play").addEventListener("click", KEYS[" "]);
byId("back").addEventListener("click", KEYS.ArrowLeft);
byId("forward").addEventListener("click", KEYS.ArrowRight);
byId("timeline").addEventListener("input", onceOpen((event) => player.seek(event.target.valueAsNumber)));
byId("source").addEventListener("change", openSource);

for (;;) {
  accept(await ask("status").catch(() => ({ ...status, state: "gone", nodes: [] })));
  await sleep(player.timeline ? STATUS_MS : STATUS_MS / 5);
}
