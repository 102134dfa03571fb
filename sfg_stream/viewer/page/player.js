// Decides which frame is shown when. Each command takes over from the one before, whose late answers are dropped.

import { sleep } from "./dom.js";
import { FIRST, LATEST } from "./timeline.js";

const INSTANT = 1e-4;
const RETRY_MS = 100;
const [LONGEST_GAP, LONGEST_DELAY] = [2, 0.25];
// Resting this many times as long as a frame took leaves a graph on the same machine nearly all of the cores.
const REST = Math.max(0, 40 / navigator.hardwareConcurrency - 1);
const LONGEST_REST_MS = 500;

const now = () => performance.now() / 1000;

export class Player {
  timeline = null;
  frame = null;
  playing = false;
  /** Whether the graph is short of time, so that frames should be fetched less often. */
  sparing = false;
  #turn = 0;
  /** The turn of the latest command other than a step forward. */
  #lastOtherTurn = 0;
  #sought = null;
  #moves = Promise.resolve();

  /** `show(frame, image)` draws, `changed()` follows a start or a stop, and `failed(error)` reports. */
  constructor(listener) {
    this.listener = listener;
  }

  /** Goes back to the moment at which this tab left the timeline, if it has been there. */
  open(timeline) {
    const usual = timeline.recorded ? { position: FIRST, playing: false } : { position: LATEST, playing: true };
    const { position, playing } = JSON.parse(sessionStorage.getItem(timeline.key)) ?? usual;
    Object.assign(this, { timeline, frame: null, playing: false });
    this.seek(playing && timeline.live ? LATEST : position);
    if (playing) this.play();
  }

  toggle() {
    if (this.playing) return this.pause();
    this.#enqueue(async () => {
      const atEnd = this.timeline.finished && !(await this.timeline.find("after", this.frame?.position ?? FIRST));
      return atEnd ? this.timeline.find("after", FIRST) : null;
    });
    this.play();
  }

  pause() {
    this.#lastOtherTurn = this.#begin(false);
  }

  async play() {
    const turn = (this.#lastOtherTurn = this.#begin(true));
    const current = () => turn === this.#turn;
    await this.#moves;
    try {
      await this.#playKept(current);
      await this.#follow(current);
    } catch (error) {
      this.listener.failed(error);
    }
    if (current()) this.pause();
  }

  seek(position) {
    this.pause();
    const { timeline } = this;
    this.#sought = position;
    // A drag asks for many positions, and only the latest of those still waiting is worth fetching.
    this.#enqueue(async () => {
      if (position !== this.#sought) return null;
      const found = await timeline.find("before", Math.min(position + INSTANT, LATEST));
      return found ?? (position < LATEST ? timeline.find("after", FIRST) : null);
    });
  }

  back() {
    this.pause();
    this.#enqueue(() => this.frame && this.timeline.find("before", this.frame.position));
  }

  /** Waits for a frame that has yet to be labelled, unless another kind of command comes first. */
  forward() {
    const [turn, { timeline }] = [this.#begin(false), this];
    this.#enqueue(async () => {
      for (;;) {
        const frame = await timeline.find("after", this.frame?.position ?? FIRST);
        if (frame || timeline.finished || this.#lastOtherTurn > turn) return frame;
        await sleep(RETRY_MS);
      }
    });
  }

  #enqueue(fetchFrame) {
    const { timeline } = this;
    this.#moves = this.#moves
      .then(() => timeline === this.timeline && fetchFrame())
      .then((frame) => this.#show(frame, () => timeline === this.timeline))
      .catch((error) => this.listener.failed(error));
  }

  #begin(playing) {
    if (playing !== this.playing) {
      this.playing = playing;
      this.#remember();
      this.listener.changed();
    }
    return ++this.#turn;
  }

  /** At the frames' own speed, up to the latest. Only a recording skips frames if the page is too slow. */
  async #playKept(current) {
    const { timeline } = this;
    let due = now();
    while (current() && this.frame) {
      const { position } = this.frame;
      const reached = Math.min(position + (timeline.recorded ? now() - due : 0), this.frame.span[1] - INSTANT);
      const frame = await timeline.find("after", Math.max(position, reached));
      if (!frame || !current()) return;
      const gap = Math.min(Math.max(0, timeline.secondsOf(frame) - timeline.secondsOf(this.frame)), LONGEST_GAP);
      due = Math.max(due + gap, now() - LONGEST_DELAY);
      const caughtUp = !timeline.recorded && !timeline.finished && frame.position === frame.span[1];
      if (!caughtUp) await sleep(1000 * (due - now()));
      await this.#show(frame, current);
      if (caughtUp) return;
    }
  }

  /** As the frames come. */
  async #follow(current) {
    const { timeline } = this;
    while (current()) {
      const direction = timeline.live ? "newest" : "after";
      const frame = await timeline.find(direction, this.frame?.position ?? FIRST).catch(() => null);
      if (!frame && timeline.finished) return;
      const began = performance.now();
      await this.#show(frame, current).catch((error) => this.listener.failed(error));
      if (!frame) await sleep(RETRY_MS);
      else if (this.sparing) await sleep(Math.min(REST * (performance.now() - began), LONGEST_REST_MS));
    }
  }

  async #show(frame, stillWanted) {
    // A hidden tab gets no animation frames, so it asks for nothing.
    if (document.hidden) await new Promise(requestAnimationFrame);
    if (!frame) return;
    const image = new Image();
    image.src = `data:image/jpeg;base64,${frame.jpeg}`;
    await image.decode();
    if (!stillWanted()) return;
    this.frame = frame;
    this.#remember();
    this.listener.show(frame, image);
  }

  #remember() {
    const { frame, playing, timeline } = this;
    if (frame) sessionStorage.setItem(timeline.key, JSON.stringify({ position: frame.position, playing }));
  }
}
