// Decides which frame is shown when. Each command takes over from the one before, whose late answers are dropped.

import { sleep } from "./dom.js";

const INSTANT = 1e-4;
const RETRY_MS = 100;
const LONGEST_GAP = 2;
// Resting this many times as long as a frame took leaves a graph on the same machine nearly all of the cores.
const REST = Math.max(0, 40 / navigator.hardwareConcurrency - 1);
const LONGEST_REST_MS = 500;

export class Player {
  timeline = null;
  frame = null;
  playing = false;
  /** Whether a stream has no more frames to come, so that playing goes through those that were kept. */
  finished = false;
  /** Whether the graph is short of time, so that frames should be fetched less often. */
  sparing = false;
  #turn = 0;
  #steps = Promise.resolve();

  /** `show(frame, image)` draws, `changed()` follows a start or a stop, and `failed(error)` reports. */
  constructor(listener) {
    this.listener = listener;
  }

  open(timeline) {
    this.timeline = timeline;
    this.frame = null;
    if (timeline.live) this.play();
    else this.seek(0);
  }

  pause() {
    return this.#begin(false);
  }

  async play() {
    const turn = this.#begin(true);
    if (this.timeline.live && (!this.finished || !this.frame)) await this.#follow(turn);
    else await this.#run(turn).catch((error) => this.listener.failed(error));
    if (turn === this.#turn) this.pause();
  }

  seek(position) {
    const turn = this.pause();
    // A drag asks for many positions, and only the latest of those still waiting is worth fetching.
    this.#enqueue(async () => {
      if (turn !== this.#turn) return null;
      return (await this.timeline.before(position + INSTANT)) ?? this.timeline.after(position);
    });
  }

  step(direction) {
    this.pause();
    this.#enqueue(() => this.frame && this.timeline[direction](this.frame.position));
  }

  #enqueue(fetchFrame) {
    const timeline = this.timeline;
    this.#steps = this.#steps
      .then(fetchFrame)
      .then((frame) => this.#show(frame, () => !this.playing && timeline === this.timeline))
      .catch((error) => this.listener.failed(error));
  }

  #begin(playing) {
    if (playing !== this.playing) {
      this.playing = playing;
      this.listener.changed();
    }
    return ++this.#turn;
  }

  async #follow(turn) {
    while (turn === this.#turn) {
      const frame = await this.timeline.newest().catch(() => null);
      if (!frame && this.finished) return;
      const began = performance.now();
      await this.#show(frame, () => turn === this.#turn).catch((error) => this.listener.failed(error));
      const work = performance.now() - began;
      if (!frame) await sleep(RETRY_MS);
      else if (this.sparing) await sleep(Math.min(REST * work, LONGEST_REST_MS));
      // A hidden tab gets no animation frames, so it asks for nothing.
      if (document.hidden) await new Promise(requestAnimationFrame);
    }
  }

  /** At the frames' own speed, skipping some if need be, and from the start if already at the end. */
  async #run(turn) {
    const { timeline } = this;
    let frame = (this.frame && (await timeline.after(this.frame.position))) ?? (await timeline.after(-1));
    let zero = performance.now() / 1000 - frame?.position;
    while (frame && turn === this.#turn) {
      const early = zero + frame.position - performance.now() / 1000;
      zero -= Math.max(0, early - LONGEST_GAP);
      await sleep(1000 * Math.min(early, LONGEST_GAP));
      await this.#show(frame, () => turn === this.#turn);
      const now = Math.min(performance.now() / 1000 - zero, timeline.end - INSTANT);
      frame = await timeline.after(Math.max(frame.position, now));
    }
  }

  async #show(frame, stillWanted) {
    if (!frame) return;
    const image = new Image();
    image.src = `data:image/jpeg;base64,${frame.jpeg}`;
    await image.decode();
    if (!stillWanted()) return;
    this.frame = frame;
    this.listener.show(frame, image);
  }
}
